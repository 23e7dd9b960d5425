// A C++17 program written for version 0.1. It runs in that version's folder.

#include <tilefuse/jit.hpp>

#include <iostream>

namespace {
using Floats = std::vector<float>;

constexpr std::string_view sum = R"(
!t = tensor<?xf32, #graph.dims<n>>
func.func @main(%a: !t, %b: !t) -> !t {
  %y = graph.add %a, %b : !t
  return %y : !t
})";

void expect(bool holds, const char *what) {
  if (!holds)
    throw std::logic_error(what);
}

tilefuse::Module load(const tilefuse::Artifact &artifact) {
  tilefuse::ModuleOptions options;
  options.device = TILEFUSE_DEVICE_SIM;
  return tilefuse::Module(artifact, options);
}

void describe(const tilefuse::Artifact &cache) {
  expect(cache.getInputCount() == 2 && cache.getOutputCount() == 1, "counts");
  expect(cache.getInput(1).name == std::string("new"), "an input's name");
  expect(cache.getOutput(0).alias == 0, "the alias");
  tilefuse::Tensor past(nullptr, TILEFUSE_F32, {2, 5, 8});
  tilefuse::Tensor fresh(nullptr, TILEFUSE_F32, {2, 1, 8});
  expect(cache.getOutputShape({past, fresh}, 0) == tilefuse::Shape{2, 6, 8},
         "the output's shape");
}

void runOnHost(const tilefuse::Module &module) {
  Floats a{1, 2, 3}, b{10, 20, 30}, y(3);
  module.runHost({{a.data(), {3}}, {b.data(), {3}}}, {{y.data(), {3}}});
  expect(y == Floats{11, 22, 33}, "the sum on the host");

  tilefuse::Pipeline pipeline(module, tilefuse::PipelineOptions());
  pipeline.submit({{b.data(), {3}}, {b.data(), {3}}}, {{y.data(), {3}}});
  pipeline.wait();
  expect(y == Floats{20, 40, 60}, "the sum through a pipeline");

  tilefuse_status status = TILEFUSE_OK;
  try {
    module.runHost({{a.data(), {3}}, {b.data(), {2}}}, {{y.data(), {3}}});
  } catch (const tilefuse::Error &error) {
    status = error.getStatus();
  }
  expect(status == TILEFUSE_INVALID_ARGUMENT, "the refusal of unequal sizes");
}

void runOnDevice(const tilefuse::Module &module) {
  Floats values{1, 2, 3};
  tilefuse::DeviceBuffer x(module, 12), y(module, 12);
  x.upload(values.data(), x.size());
  tilefuse::Tensor unplaced(nullptr, TILEFUSE_F32, {3});
  tilefuse::Call call({unplaced, unplaced}, {unplaced});
  call.setInputData(0, x.data());
  call.setInputData(1, x.data());
  call.setOutputData(0, y.data());
  call.setStream(nullptr);
  call.setWorkspace(nullptr, module.getWorkspaceSize(call));
  module.prepare(call);
  module.runDevice(call);
  module.synchronize();
  y.download(values.data(), y.size());
  expect(values == Floats{2, 4, 6}, "the sum on the device");
  module.time(call, tilefuse::TimingOptions());
}
} // namespace

int main() {
  tilefuse::CompileOptions options;
  options.targets = "sm_86";
  const std::string cache = "graphs/cache.graph.mlir";
  describe(tilefuse::Artifact::loadFile("artifacts/cache.all.tfx"));
  describe(tilefuse::compileFile(cache, options));
  tilefuse::Bytes bytes = tilefuse::compileFileToBytes(cache, options);
  describe(tilefuse::Artifact::loadMemory(bytes.data(), bytes.size()));

  bytes = tilefuse::compileMemoryToBytes(sum, options);
  runOnHost(load(tilefuse::Artifact::loadMemory(bytes.data(), bytes.size())));
  tilefuse::Module module = load(tilefuse::compileMemory(sum, options));
  expect(module.getTarget() == std::string("sm_86"), "the target");
  expect(module.getDeviceInfo().kind == TILEFUSE_DEVICE_SIM, "the device");
  runOnDevice(module);
  std::cout << "all is right\n";
}
