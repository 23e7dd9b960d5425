//===- FailureTest.cpp - Each driver call fails in turn -------------------===//
//
// The release functions return no status, so a failure inside one is checked
// for leaks alone.
//
//===----------------------------------------------------------------------===//

#include "Device/DriverApi.h"
#include "Support.h"

#include <set>
#include <utility>

using namespace tilefuse::test;

namespace {
/// Uses every part of the API. A step that fails is tried again, as a caller
/// might, and must then give the right result.
class Tour {
public:
  explicit Tour(void *context) : context(context) {}

  void run() {
    runSum();
    runCache();
    runTensorMaps();
  }

private:
  /// Checks that the step fails if, and only if, a driver call in it did.
  template <typename Step>
  void attempt(Step step) {
    size_t before = driver.calls.size();
    tilefuse_status status = step();
    if (before <= driver.failAt && driver.failAt < driver.calls.size()) {
      EXPECT_TRUE(failsWith(status, TILEFUSE_DRIVER_ERROR, "UNKNOWN 999"));
      status = step();
    }
    EXPECT_TRUE(isOk(status));
  }

  void *upload(const Loaded &loaded, const std::vector<float> &values,
               size_t offset = 0) {
    size_t size = values.size() * sizeof(float);
    void *data = nullptr;
    attempt([&] {
      return tilefuse_module_allocate(loaded.module, size + offset, &data);
    });
    data = static_cast<char *>(data) + offset;
    attempt([&] {
      return tilefuse_module_upload(loaded.module, data, values.data(), size,
                                    nullptr);
    });
    return data;
  }

  void runOnDevice(const Loaded &loaded, SumCall &sum, size_t misalignment) {
    sum.call.on_launch = nullptr;
    sum.tensors[0].data = upload(loaded, sum.a, misalignment);
    sum.tensors[1].data = upload(loaded, sum.b);
    sum.tensors[2].data = upload(loaded, sum.sum, misalignment);
    attempt(
        [&] { return tilefuse_module_run_device(loaded.module, &sum.call); });
    attempt([&] {
      return tilefuse_module_download(loaded.module, sum.sum.data(),
                                      sum.tensors[2].data, 4 * sum.length,
                                      nullptr);
    });
    EXPECT_EQ(sum.sum, sum.expectedSum(2));
  }

  void runPipeline(const Loaded &loaded) {
    tilefuse_pipeline *pipeline = nullptr;
    attempt([&] {
      return tilefuse_pipeline_create(loaded.module, nullptr, &pipeline);
    });
    SumCall sums[] = {SumCall(3), SumCall(4), SumCall(200)};
    for (SumCall &sum : sums)
      attempt([&] { return tilefuse_pipeline_submit(pipeline, &sum.call); });
    attempt([&] { return tilefuse_pipeline_wait(pipeline, 0); });
    tilefuse_pipeline_release(pipeline);
    for (const SumCall &sum : sums)
      EXPECT_EQ(sum.sum, sum.expectedSum(2));
  }

  void runSum() {
    ArtifactBuilder builder = makeTwoStepSum();
    builder.program().launches[0]->arguments[1] =
        builder.addConstant(std::vector(200, 100.f));
    Loaded loaded(builder);
    tilefuse_module_options options = onGpu();
    options.max_cached_plans = 1;
    attempt([&] { return loaded.create(options); });

    // One by one, as a new graph, and as an updated one.
    SumCall sums[] = {SumCall(5), SumCall(5), SumCall(5)};
    runOnDevice(loaded, sums[0], 0);
    runOnDevice(loaded, sums[1], 0);
    tilefuse_call &call = sums[2].call;
    call.workspace = upload(loaded, std::vector<float>(64));
    call.workspace_size = 256;
    runOnDevice(loaded, sums[2], 4);
    attempt([&] { return tilefuse_module_prepare(loaded.module, &call); });

    tilefuse_timing_options timing;
    tilefuse_timing_options_init(&timing);
    timing.warmups = timing.repeats = timing.flush_l2 = 1;
    timing.on_launch = [](auto...) {};
    timing.on_run = [](auto...) {};
    attempt(
        [&] { return tilefuse_module_time(loaded.module, &call, &timing); });
    // A free that reports a failure may have happened, so it is not repeated.
    attempt([&] {
      return tilefuse_module_free(loaded.module,
                                  std::exchange(call.workspace, nullptr));
    });
    // This evicts the graph.
    runPipeline(loaded);
  }

  void runCache() {
    ArtifactBuilder builder = makeCache();
    builder.program().launches[0]->persistent = true;
    builder.program().kernels[0]->dynamic_shared_bytes =
        builder.program().shared_bytes = 50000;
    Loaded loaded(builder);
    tilefuse_module_options options = onGpu();
    options.context = context;
    attempt([&] { return loaded.create(options); });

    std::vector<float> past = countFrom(0, 6), fresh = countFrom(6, 6),
                       present(12);
    int64_t one[] = {2, 1, 3}, two[] = {2, 2, 3};
    tilefuse_tensor tensors[] = {{past.data(), TILEFUSE_F32, 3, one},
                                 {fresh.data(), TILEFUSE_F32, 3, one},
                                 {present.data(), TILEFUSE_F32, 3, two}};
    tilefuse_call call = makeCall(tensors, 2);
    attempt([&] { return tilefuse_module_run_host(loaded.module, &call); });
    EXPECT_EQ(present,
              (std::vector<float>{0, 1, 2, 6, 7, 8, 3, 4, 5, 9, 10, 11}));
  }

  void runTensorMaps() {
    ArtifactBuilder builder = makeTensorMapEcho();
    // A launch of clusters, which is loaded but skipped.
    ProgramT &program = builder.program();
    program.kernels[1]->cluster_blocks = 2;
    program.launches[1]->persistent = true;
    program.launches[1]->block_count = builder.constant(0);
    Loaded loaded(builder);
    attempt([&] { return loaded.create(onGpu()); });
    int64_t size = 32;
    float arrays[3][32] = {};
    tilefuse_tensor tensors[] = {{arrays[0], TILEFUSE_F32, 1, &size},
                                 {arrays[1], TILEFUSE_F32, 1, &size},
                                 {arrays[2], TILEFUSE_F32, 1, &size}};
    tilefuse_call call = makeCall(tensors, 1);
    attempt([&] { return tilefuse_module_run_host(loaded.module, &call); });
  }

  FakeDriver &driver = getFakeDriver();
  void *context;
};
} // namespace

static void expectNothingLeftBehind(const FakeDriver &driver) {
  for (const auto &[maker, count] : driver.held)
    EXPECT_EQ(count, 0) << "leaked from " << maker;
  void *current = nullptr;
  cuda("cuCtxGetCurrent", &current);
  EXPECT_EQ(current, nullptr);
  unsigned captureMode = 0;
  cuda("cuThreadExchangeStreamCaptureMode", &captureMode);
  EXPECT_EQ(captureMode, 0u);
}

/// All that the runtime can call, but for starting up and describing errors.
static std::set<std::string> listDriverFunctions() {
#define TILEFUSE_NAME(name, ...) #name,
  std::set<std::string> names = {TILEFUSE_DRIVER_FUNCTIONS(
      TILEFUSE_NAME) TILEFUSE_CUDA12_DRIVER_FUNCTIONS(TILEFUSE_NAME)};
#undef TILEFUSE_NAME
  for (const char *name :
       {"cuInit", "cuDriverGetVersion", "cuGetErrorName", "cuGetErrorString"})
    names.erase(name);
  return names;
}

TEST(Failure, InEachDriverCallIsAnErrorAndLeaksNothing) {
  withDriver({.l2Bytes = 64}, [] {
    void *context = nullptr;
    cuda("tilefuse_sim_set_arch", "sm_90");
    cuda("cuInit", 0u);
    cuda("cuCtxCreate_v2", &context, 0u, 0);
    cuda("cuCtxPopCurrent_v2", &context);
    FakeDriver &driver = getFakeDriver();
    // The first tour also starts the driver.
    for (int tour = 0; tour < 2; ++tour) {
      driver.calls.clear();
      Tour(context).run();
    }
    std::vector<DriverCall> calls = driver.calls;
    std::set<std::string> names;
    for (const DriverCall &call : calls)
      names.insert(call.name);
    ASSERT_EQ(names, listDriverFunctions());

    for (size_t i = 0; i < calls.size() && !testing::Test::HasFailure(); ++i) {
      SCOPED_TRACE(std::to_string(i) + ": " + calls[i].name);
      driver.calls.clear();
      driver.failAt = i;
      Tour(context).run();
      ASSERT_EQ(driver.calls.at(i).name, calls[i].name);
      expectNothingLeftBehind(driver);
    }
    std::cout << calls.size() << " calls to " << names.size()
              << " functions failed in turn\n"
              << std::flush;
  });
}

TEST(Failure, InStartingTheDriverIsAnErrorAndIsTriedAgain) {
  withDriver({}, [] {
    FakeDriver &driver = getFakeDriver();
    Loaded loaded(makeVectorSum());
    size_t position = 0;
    for (const char *name : {"cuDriverGetVersion", "cuInit"}) {
      driver.calls.clear();
      driver.failAt = position++;
      EXPECT_TRUE(
          failsWith(loaded.create(onGpu()), TILEFUSE_UNAVAILABLE, "999"));
      EXPECT_EQ(driver.calls.back().name, name);
    }
    EXPECT_TRUE(isOk(loaded.create(onGpu())));
  });
}
