#include "stream.h"

#include "refusal.h"

namespace weft::emulator {

void Stream::drain(std::size_t left) {
  try {
    for (; queue_.size() > left; queue_.pop_front()) queue_.front().run();
  } catch (const Refusal&) {
    queue_.clear();
    throw;
  }
}

}  // namespace weft::emulator
