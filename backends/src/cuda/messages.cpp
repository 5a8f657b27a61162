#include "backends/src/cuda/messages.h"

#include <tuple>
#include <vector>

#include "ir/src/array/transports.h"
#include "ir/src/core/diagnostics.h"

namespace weft::backends::cuda {
namespace {

using detail::Message;

NcclComm join(detail::Transport& transport) {
  Nccl::UniqueId own{};
  if (transport.rank == 0) nccl().unique_id(&own);
  std::vector<Nccl::UniqueId> all(transport.size);
  transport.exchange({Message::Kind::kGather, u8, sizeof own, &own, all.data()});
  NcclComm communicator = nullptr;
  nccl().join(&communicator, transport.size, all[0], transport.rank);
  return communicator;
}

int type_of(DType dtype) {
  switch (dtype) {
    case u8: return Nccl::kU8;
    case i32: return Nccl::kI32;
    case u32: return Nccl::kU32;
    case i64: return Nccl::kI64;
    case u64: return Nccl::kU64;
    case f32: return Nccl::kF32;
    case f64: return Nccl::kF64;
    default: ir::unreachable("a dtype that is not sent as it is");
  }
}

void send(const Message& message, std::int64_t ranks, NcclComm communicator, CuStream stream) {
  const auto& [kind, dtype, count, from, to, source, target] = message;
  const int type = type_of(dtype);
  const auto reduce = [&](const auto& call, int op) {
    call(message.from, message.to, message.count, type, op, communicator, stream);
  };
  switch (kind) {
    using enum Message::Kind;
    case kSum: return reduce(nccl().all_reduce, Nccl::kSum);
    case kMax: return reduce(nccl().all_reduce, Nccl::kMax);
    case kMin: return reduce(nccl().all_reduce, Nccl::kMin);
    case kScatter: return reduce(nccl().reduce_scatter, Nccl::kSum);
    case kGather: return nccl().all_gather(from, to, count, type, communicator, stream);
    case kAllToAll:
      nccl().start_group();
      for (int peer = 0; peer < ranks; ++peer) {
        nccl().send(static_cast<const std::byte*>(from) + peer * count, count, type, peer,
                    communicator, stream);
        nccl().receive(static_cast<std::byte*>(to) + peer * count, count, type, peer, communicator,
                       stream);
      }
      return nccl().end_group();
    case kPermute:
      nccl().start_group();
      if (target >= 0) nccl().send(from, count, type, target, communicator, stream);
      if (source >= 0) nccl().receive(to, count, type, source, communicator, stream);
      return nccl().end_group();
  }
}

}  // namespace

Messages::Messages(CuStream kernels) : kernels_(kernels) {
  driver().create_stream(&own_, Driver::kNonBlocking);
}

/// The driver keeps an event for as long as a stream waits for it.
void Messages::Destroy::operator()(CuEvent event) const {
  std::ignore = driver().destroy_event.attempt(event);
}

Messages::Event Messages::record(CuStream stream) {
  CuEvent made = nullptr;
  driver().create_event(&made, Driver::kUntimed);
  Event event(made);
  driver().record_event(made, stream);
  return event;
}

void Messages::enqueue(const Exchange& exchange, const std::byte* from, std::byte* to) {
  const int number = exchange.collective.axis.ranks;
  auto& [communicator, arrivals] = channels_[number];
  if (exchange.phase != Exchange::Phase::kWait) {
    if (communicator == nullptr) communicator = join(*ir::find_transport(number));
    Message message = ir::message_for(exchange.collective, exchange.operand);
    message.from = from;
    message.to = to;
    driver().await_event(own_, record(kernels_).get(), 0);
    send(message, exchange.collective.size, communicator, own_);
    arrivals.push_back(record(own_));
  }
  if (exchange.phase == Exchange::Phase::kStart) return;
  const std::int64_t spared = exchange.phase == Exchange::Phase::kWait ? exchange.spared : 0;
  for (; std::ssize(arrivals) > spared; arrivals.pop_front())
    driver().await_event(kernels_, arrivals.front().get(), 0);
}

}  // namespace weft::backends::cuda
