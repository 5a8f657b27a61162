// weft-compile: a stored function as an object file and a C header.

#include <getopt.h>
#include <weft/deploy.h>
#include <weft/text.h>

#include <array>
#include <charconv>
#include <iostream>
#include <sstream>
#include <stdexcept>

namespace {

constexpr const char* kUsage = R"(Usage: weft-compile FILE.weft --name NAME --out DIR [OPTIONS]
Writes DIR/NAME.o and DIR/NAME.h, which need only the C library.

  --target TRIPLE   x86_64-linux-gnu or aarch64-linux-gnu; by default, this machine's
  --cpu CPU         native, or a name such as x86-64-v3; by default, any of the target's
  --threads N       also define NAME_parallel, for up to N of the caller's threads
  --donate I,...    arguments, from 0, that results of the same type update in place
  --inputs NAME,... names for the header
  --outputs NAME,...
)";

struct BadUsage : std::runtime_error {
  using std::runtime_error::runtime_error;
};

std::vector<std::string> list_of(const char* text) {
  std::vector<std::string> words;
  std::istringstream in(text);
  for (std::string word; std::getline(in, word, ',');) words.push_back(word);
  return words;
}

int number_of(const std::string& word) {
  int number = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
  if (error != std::errc() || *end != '\0') throw BadUsage("\"" + word + "\" is not a number");
  return number;
}

void run(int argc, char** argv) {
  constexpr auto kFlags = std::to_array<option>({{"name", required_argument, nullptr, 'n'},
                                                 {"out", required_argument, nullptr, 'o'},
                                                 {"target", required_argument, nullptr, 't'},
                                                 {"cpu", required_argument, nullptr, 'c'},
                                                 {"threads", required_argument, nullptr, 'j'},
                                                 {"donate", required_argument, nullptr, 'd'},
                                                 {"inputs", required_argument, nullptr, 'i'},
                                                 {"outputs", required_argument, nullptr, 'r'},
                                                 {"help", no_argument, nullptr, 'h'},
                                                 {}});
  std::string name, folder;
  weft::ExportOptions options;
  std::vector<int> donate;
  for (int flag = 0; (flag = getopt_long(argc, argv, "", kFlags.data(), nullptr)) != -1;) {
    switch (flag) {
      case 'n': name = optarg; break;
      case 'o': folder = optarg; break;
      case 't': options.target = optarg; break;
      case 'c': options.cpu = optarg; break;
      case 'j': options.threads = number_of(optarg); break;
      case 'i': options.input_names = list_of(optarg); break;
      case 'r': options.output_names = list_of(optarg); break;
      case 'd':
        for (const std::string& word : list_of(optarg)) donate.push_back(number_of(word));
        break;
      case 'h': std::cout << kUsage; return;
      default: throw BadUsage("that is not how to call it");
    }
  }
  if (optind != argc - 1 || name.empty() || folder.empty())
    throw BadUsage("it takes one file, a --name and an --out");
  weft::export_program(weft::load_function(argv[optind], {}, {}), name, folder, options, donate,
                       {});
}

}  // namespace

int main(int argc, char** argv) {
  try {
    run(argc, argv);
    return 0;
  } catch (const BadUsage& error) {
    std::cerr << "weft-compile: " << error.what() << "\n\n" << kUsage;
    return 2;
  } catch (const std::exception& error) {
    std::cerr << "weft-compile: " << error.what() << '\n';
    return 1;
  }
}
