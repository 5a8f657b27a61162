// The entry points of libcuda.so.1 that weft uses. Where the documentation says that a call "may"
// wait for the device, this one does not.
#include <algorithm>
#include <cstdio>
#include <cstring>

#include "launch.h"
#include "machine.h"

namespace weft::emulator {
namespace {

constexpr int kKernelTimeout = 17, kCapabilityMajor = 75,
              kCapabilityMinor = 76;  // CUdevice_attribute
constexpr unsigned kNonBlocking = 1;  // CUstream_flags

struct StatusText {
  Status status;
  const char *name, *meaning;
};

constexpr StatusText kStatusTexts[] = {
    {Status::kSuccess, "CUDA_SUCCESS", "no error"},
    {Status::kInvalidValue, "CUDA_ERROR_INVALID_VALUE", "invalid argument"},
    {Status::kOutOfMemory, "CUDA_ERROR_OUT_OF_MEMORY", "out of memory"},
    {Status::kNotInitialized, "CUDA_ERROR_NOT_INITIALIZED", "initialization error"},
    {Status::kNoDevice, "CUDA_ERROR_NO_DEVICE", "no CUDA-capable device is detected"},
    {Status::kInvalidDevice, "CUDA_ERROR_INVALID_DEVICE", "invalid device ordinal"},
    {Status::kInvalidImage, "CUDA_ERROR_INVALID_IMAGE", "invalid kernel image"},
    {Status::kInvalidContext, "CUDA_ERROR_INVALID_CONTEXT", "invalid device context"},
    {Status::kNoBinaryForGpu, "CUDA_ERROR_NO_BINARY_FOR_GPU", "no image suits the device"},
    {Status::kInvalidHandle, "CUDA_ERROR_INVALID_HANDLE", "invalid resource handle"},
    {Status::kNotFound, "CUDA_ERROR_NOT_FOUND", "named symbol not found"},
    {Status::kIllegalAddress, "CUDA_ERROR_ILLEGAL_ADDRESS", "an illegal memory access"},
    {Status::kMisalignedAddress, "CUDA_ERROR_MISALIGNED_ADDRESS", "misaligned address"},
    {Status::kLaunchFailed, "CUDA_ERROR_LAUNCH_FAILED", "unspecified launch failure"},
    {Status::kNotSupported, "CUDA_ERROR_NOT_SUPPORTED", "operation not supported"},
};

Status describe(Status status, const char* StatusText::* field, const char** text) {
  const auto* found = std::ranges::find(kStatusTexts, status, &StatusText::status);
  *text = found != std::end(kStatusTexts) ? found->*field : nullptr;
  return *text != nullptr ? Status::kSuccess : Status::kInvalidValue;
}

auto& devices() {
  require(machine().initialized, Status::kNotInitialized, "cuInit has not been called");
  return machine().contexts;
}

Context& device_at(int ordinal) {
  require(ordinal >= 0 && ordinal < std::ssize(devices()), Status::kInvalidDevice,
          "there is no such device");
  return devices()[ordinal];
}

/// Queues `use` of a range of device memory, which must be allocated both now and then.
void submit_on_range(Stream* stream, DeviceAddress start, std::size_t bytes,
                     std::function<void(std::byte*)> use) {
  Context& context = current_context();
  if (bytes == 0) return;
  context.memory.range(start, bytes);
  context.submit(stream, {[&context, start, bytes, use = std::move(use)] {
                   use(context.memory.range(start, bytes));
                 }});
}

/// With unified addressing, a copy's operands may be on any device.
const Memory& memory_with(DeviceAddress address) {
  const auto found = std::ranges::find_if(
      devices(), [&](const Context& context) { return context.memory.contains(address); });
  require(found != devices().end(), Status::kInvalidValue, "that address is on no device");
  return found->memory;
}

std::weak_ptr<Module> module_with(const Function* function) {
  for (const auto& [handle, module] : current_context().modules.all()) {
    if (module->has(function)) return module;
  }
  throw Refusal(Status::kInvalidHandle, "that function is in no module of the current context");
}

/// CUDA_KERNEL_NODE_PARAMS_v2, but for the fields that are read only if there is no function.
struct KernelNode {
  Function* function;
  Dim grid, block;
  unsigned shared_bytes;
  void** arguments;
  void** extra;
};

Work work_of(const KernelNode& node) {
  const std::weak_ptr<Module> module = module_with(node.function);
  require(node.shared_bytes == 0 && node.extra == nullptr, Status::kNotSupported,
          "dynamic shared memory and packed arguments are not emulated");
  const Launch launch(*node.function, node.grid, node.block, node.arguments,
                      current_context().memory);
  const auto run = [module, launch] {
    require(!module.expired(), Status::kLaunchFailed, "a queued kernel's module was unloaded");
    launch.run();
  };
  return {.run = run, .kernels = 1};
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

Status cuInit(unsigned flags) {
  return call(__func__, [&] {
    require(flags == 0, Status::kInvalidValue, "the flags must be 0");
    require(machine().installation.has_devices, Status::kNoDevice, "there is no device");
    machine().initialized = true;
  });
}

Status cuDriverGetVersion(int* version) {
  return call(__func__, [&] { *version = machine().installation.driver_version; });
}

Status cuGetErrorName(Status status, const char** text) {
  return describe(status, &StatusText::name, text);
}

Status cuGetErrorString(Status status, const char** text) {
  return describe(status, &StatusText::meaning, text);
}

/// The real NVRTC asks any driver that it finds for this, to share its cache.
Status cuGetExportTable(const void** table, const void* /*id*/) {
  *table = nullptr;
  return Status::kInvalidValue;
}

// Devices and contexts.

Status cuDeviceGetCount(int* count) {
  return call(__func__, [&] { *count = static_cast<int>(devices().size()); });
}

Status cuDeviceGet(int* device, int ordinal) {
  return call(__func__, [&] {
    device_at(ordinal);
    *device = ordinal;
  });
}

Status cuDeviceGetName(char* name, int length, int device) {
  return call(__func__, [&] {
    device_at(device);
    std::snprintf(name, length, "emulated device (not a GPU)");
  });
}

Status cuDeviceGetAttribute(int* value, int attribute, int device) {
  return call(__func__, [&] {
    device_at(device);
    if (attribute == kKernelTimeout) {
      *value = device;  // the second has a display
      return;
    }
    require(attribute == kCapabilityMajor || attribute == kCapabilityMinor, Status::kNotSupported,
            "that attribute is not emulated");
    const int architecture = machine().architecture;
    *value = attribute == kCapabilityMajor ? architecture / 10 : architecture % 10;
  });
}

Status cuDeviceTotalMem_v2(std::size_t* bytes, int device) {
  return call(__func__, [&] { *bytes = device_at(device).memory.capacity(); });
}

Status cuDevicePrimaryCtxRetain(Context** context, int device) {
  return call(__func__, [&] {
    *context = &device_at(device);
    (*context)->retained = true;
  });
}

Status cuCtxPushCurrent_v2(Context* context) {
  return call(__func__, [&] {
    const auto is_it = [&](const Context& known) { return &known == context && known.retained; };
    require(std::ranges::any_of(devices(), is_it), Status::kInvalidContext, "that is no context");
    push_context(context);
  });
}

Status cuCtxPopCurrent_v2(Context** popped) {
  return call(__func__, [&] {
    Context* context = pop_context();
    if (popped != nullptr) *popped = context;
  });
}

Status cuCtxSynchronize() {
  return call(__func__, [&] {
    Context& context = current_context();
    ++machine().counts.synchronizations;
    for (const auto& [handle, stream] : context.streams.all()) {
      context.drain(*stream);
    }
  });
}

// Streams.

Status cuStreamCreate(Stream** stream, unsigned flags) {
  return call(__func__, [&] {
    require(flags == kNonBlocking, Status::kNotSupported, "only non-blocking streams are emulated");
    *stream = current_context().streams.add(std::make_shared<Stream>());
  });
}

Status cuStreamSynchronize(Stream* handle) {
  return call(__func__, [&] {
    Context& context = current_context();
    Stream& stream = context.stream(handle);
    ++machine().counts.synchronizations;
    context.drain(stream);
  });
}

Status cuEventCreate(Event** event, unsigned /*flags*/) {
  return call(__func__, [&] { *event = current_context().events.add(std::make_shared<Event>()); });
}

Status cuEventRecord(Event* event, Stream* handle) {
  return call(__func__, [&] {
    Stream& stream = current_context().stream(handle);
    *current_context().events.at(event) = {&stream, stream.submitted()};
  });
}

Status cuStreamWaitEvent(Stream* stream, Event* handle, unsigned flags) {
  return call(__func__, [&] {
    const Event event = *current_context().events.at(handle);
    require(flags == 0 && event.stream != nullptr && event.stream != stream, Status::kNotSupported,
            "only a wait for an event that another stream recorded is emulated");
    current_context().submit(
        stream, {[event] { event.stream->drain(event.stream->submitted() - event.position); }});
  });
}

Status cuEventDestroy_v2(Event* event) {
  return call(__func__, [&] { current_context().events.remove(event); });
}

// Memory.

Status cuMemAlloc_v2(DeviceAddress* start, std::size_t bytes) {
  return call(__func__, [&] {
    *start = current_context().memory.allocate(bytes);
    ++machine().counts.allocations;
  });
}

Status cuMemFree_v2(DeviceAddress start) {
  return call(__func__, [&] { current_context().memory.free(start); });
}

/// Pageable memory is staged before this returns.
Status cuMemcpyHtoDAsync_v2(DeviceAddress to, const void* from, std::size_t bytes, Stream* stream) {
  return call(__func__, [&] {
    const auto* source = static_cast<const std::byte*>(from);
    submit_on_range(stream, to, bytes,
                    [staged = std::vector(source, source + bytes)](std::byte* at) {
                      std::ranges::copy(staged, at);
                    });
  });
}

Status cuMemcpyDtoHAsync_v2(void* to, DeviceAddress from, std::size_t bytes, Stream* stream) {
  return call(__func__, [&] {
    submit_on_range(stream, from, bytes, [=](std::byte* at) { std::memcpy(to, at, bytes); });
  });
}

Status cuMemcpyDtoDAsync_v2(DeviceAddress to, DeviceAddress from, std::size_t bytes,
                            Stream* stream) {
  return call(__func__, [&] {
    Context& context = current_context();
    if (bytes == 0) return;
    require(to + bytes <= from || from + bytes <= to, Status::kInvalidValue, "the ranges overlap");
    const auto locate = [bytes](DeviceAddress at) { return memory_with(at).range(at, bytes); };
    locate(to);
    locate(from);
    context.submit(stream, {[=] { std::memcpy(locate(to), locate(from), bytes); }});
  });
}

Status cuMemsetD32Async(DeviceAddress to, unsigned word, std::size_t count, Stream* stream) {
  return call(__func__, [&] {
    require(to % sizeof word == 0, Status::kInvalidValue, "the address is not four-byte aligned");
    submit_on_range(stream, to, count * sizeof word, [=](std::byte* at) {
      std::fill_n(reinterpret_cast<unsigned*>(at), count, word);
    });
  });
}

// Code.

Status cuModuleLoadData(Module** module, const void* image) {
  return call(__func__, [&] {
    Context& context = current_context();
    *module = context.modules.add(std::make_shared<Module>(image, machine().architecture));
    ++machine().counts.modules;
  });
}

Status cuModuleUnload(Module* module) {
  return call(__func__, [&] { current_context().modules.remove(module); });
}

Status cuModuleGetFunction(Function** function, Module* module, const char* name) {
  return call(__func__, [&] { *function = &current_context().modules.at(module)->function(name); });
}

Status cuLaunchKernel(Function* function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                      unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                      Stream* stream, void** arguments, void** extra) {
  return call(__func__, [&] {
    current_context().submit(stream, work_of({function,
                                              {grid_x, grid_y, grid_z},
                                              {block_x, block_y, block_z},
                                              shared_bytes,
                                              arguments,
                                              extra}));
  });
}

// Graphs. Streams cannot be captured: other threads of a real process would see errors meanwhile.

Status cuGraphCreate(Graph** graph, unsigned flags) {
  return call(__func__, [&] {
    require(flags == 0, Status::kInvalidValue, "the flags must be 0");
    *graph = current_context().graphs.add(std::make_shared<Graph>());
  });
}

Status cuGraphAddKernelNode_v2(Work** added, Graph* handle, Work* const* awaited, std::size_t count,
                               const KernelNode* node) {
  return call(__func__, [&] {
    Graph& graph = *current_context().graphs.at(handle);
    require(graph.empty() ? count == 0 : count == 1 && *awaited == &graph.back(),
            Status::kNotSupported, "a node must wait for the one before it, and no other");
    *added = &graph.emplace_back(work_of(*node));
  });
}

Status cuGraphDestroy(Graph* graph) {
  return call(__func__, [&] { current_context().graphs.remove(graph); });
}

Status cuGraphInstantiateWithFlags(Graph** executable, Graph* graph, unsigned long long flags) {
  return call(__func__, [&] {
    require(flags == 0, Status::kNotSupported, "flags are not emulated");
    Context& context = current_context();
    *executable = context.executable_graphs.add(std::make_shared<Graph>(*context.graphs.at(graph)));
  });
}

Status cuGraphLaunch(Graph* executable, Stream* stream) {
  return call(__func__, [&] {
    Context& context = current_context();
    const std::shared_ptr<const Graph> graph = context.executable_graphs.at(executable);
    Work all{[graph] {
      for (const Work& node : *graph) node.run();
    }};
    for (const Work& node : *graph) {
      all.kernels += node.kernels;
      all.gemms += node.gemms;
    }
    ++machine().counts.graph_launches;
    context.submit(stream, std::move(all));
  });
}

/// Launches that are still queued will run.
Status cuGraphExecDestroy(Graph* executable) {
  return call(__func__, [&] { current_context().executable_graphs.remove(executable); });
}
}
// NOLINTEND(readability-identifier-naming)

}  // namespace weft::emulator
