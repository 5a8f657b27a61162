#include "ir/src/text/scanner.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>

#include <algorithm>

#include "ir/src/core/context.h"

namespace weft::ir {
namespace {

constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

bool is_in_word(char c) {
  return absl::ascii_isalnum(c) || c == '_' || c == '.' || c == '+' || c == '-';
}

}  // namespace

Scanner::Scanner(std::string_view text) : text_(text) {
  if (text_.starts_with(kByteOrderMark)) text_.remove_prefix(kByteOrderMark.size());
}

std::size_t Scanner::offset() {
  while (next_ < text_.size()) {
    if (text_[next_] == '#') {
      next_ = std::min(text_.find_first_of("\r\n", next_), text_.size());
    } else if (absl::ascii_isspace(text_[next_])) {
      ++next_;
    } else {
      break;
    }
  }
  return next_;
}

bool Scanner::at_end() { return offset() == text_.size(); }
char Scanner::peek() { return at_end() ? '\0' : text_[next_]; }
bool Scanner::at_word() { return is_in_word(peek()); }

std::string_view Scanner::peek_word() {
  const std::string_view rest = text_.substr(offset());
  return {rest.begin(), std::find_if_not(rest.begin(), rest.end(), is_in_word)};
}

bool Scanner::accept(char symbol) {
  if (peek() != symbol) return false;
  last_ = next_++;
  return true;
}

bool Scanner::accept(std::string_view word) {
  if (peek_word() != word) return false;
  last_ = next_;
  next_ += word.size();
  return true;
}

void Scanner::expect(char symbol) {
  if (!accept(symbol)) reject_next(excerpt({&symbol, 1}));
}

void Scanner::expect(std::string_view word) {
  if (!accept(word)) reject_next(excerpt(word));
}

std::string_view Scanner::word(std::string_view what) {
  const std::string_view result = peek_word();
  if (result.empty()) reject_next(what);
  last_ = next_;
  next_ += result.size();
  return result;
}

std::string Scanner::quoted(std::string_view what) {
  const char quote = peek();
  if (quote != '"' && quote != '\'') reject_next(what);
  last_ = next_;
  std::size_t end = next_ + 1;
  while (end < text_.size() && text_[end] != quote && text_[end] != '\n') {
    end += text_[end] == '\\' ? 2 : 1;
  }
  if (end >= text_.size() || text_[end] != quote) fail("this string has no closing quote.");
  std::string result;
  if (!absl::CUnescape({text_.data() + next_ + 1, end - next_ - 1}, &result)) {
    fail("this string has a bad escape.");
  }
  next_ = end + 1;
  return result;
}

void Scanner::list(char open, char close, absl::FunctionRef<void()> item) {
  expect(open);
  while (!accept(close)) {
    item();
    if (!accept(',') && peek() != close) reject_next(cat("\",\" or ", excerpt({&close, 1})));
  }
}

void Scanner::reject_next(std::string_view what) {
  last_ = offset();
  if (at_end()) fail("expected ", what, ", but the text ends.");
  next_ += std::max<std::size_t>(peek_word().size(), 1);
  reject_last(what);
}

void Scanner::reject_last(std::string_view what) {
  fail("expected ", what, ", but found ", excerpt(text_.substr(last_, next_ - last_)), ".");
}

std::string Scanner::position() const {
  const std::string_view before = text_.substr(0, last_);
  const std::size_t line_start = before.rfind('\n') + 1;
  return cat("line ", std::count(before.begin(), before.end(), '\n') + 1, ", column ",
             last_ - line_start + 1);
}

}  // namespace weft::ir
