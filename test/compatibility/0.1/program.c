// A C program written for version 0.1. It runs in that version's folder.

#include <tilefuse/jit.h>

#include <stdio.h>
#include <stdlib.h>

#define EXPECT(condition) expect(condition, #condition, __LINE__)
#define SUCCEED(call) EXPECT((call) == TILEFUSE_OK)

static void expect(int holds, const char *text, int line) {
  if (holds)
    return;
  fprintf(stderr, "line %d: %s: %s\n", line, text, tilefuse_last_error());
  exit(1);
}

static tilefuse_module *createModule(const tilefuse_artifact *artifact) {
  tilefuse_module_options options;
  tilefuse_module_options_init(&options);
  options.device = TILEFUSE_DEVICE_SIM;
  options.sim_arch = "sm_80";
  options.max_cached_plans = 4;
  tilefuse_module *module = NULL;
  SUCCEED(tilefuse_module_create(artifact, &options, &module));
  return module;
}

static tilefuse_call makeCall(const tilefuse_tensor *inputs,
                              const tilefuse_tensor *outputs,
                              size_t outputCount) {
  tilefuse_call call;
  tilefuse_call_init(&call);
  call.inputs = inputs;
  call.input_count = 2;
  call.outputs = outputs;
  call.output_count = outputCount;
  return call;
}

// The cache: present = concat(past, 2 * new), in a storage of [2, 16, 8].
static float past[2][3][8], fresh[2][1][8], present[2][4][8];
static const int64_t pastShape[] = {2, 3, 8}, freshShape[] = {2, 1, 8},
                     presentShape[] = {2, 4, 8};
static const tilefuse_tensor hostInputs[] = {
    {past, TILEFUSE_F32, 3, pastShape}, {fresh, TILEFUSE_F32, 3, freshShape}};
static const tilefuse_tensor hostOutput = {present, TILEFUSE_F32, 3,
                                           presentShape};

static void fillCache(void) {
  for (int head = 0; head < 2; ++head)
    for (int i = 0; i < 8; ++i) {
      fresh[head][0][i] = (float)(head - i);
      for (int row = 0; row < 3; ++row)
        past[head][row][i] = (float)(100 * head + 10 * row + i);
    }
}

static void checkAndClearPresent(void) {
  for (int head = 0; head < 2; ++head) {
    EXPECT(memcmp(present[head], past[head], sizeof past[head]) == 0);
    for (int i = 0; i < 8; ++i)
      EXPECT(present[head][3][i] == 2 * fresh[head][0][i]);
  }
  memset(present, 0, sizeof present);
}

static void describe(const tilefuse_artifact *artifact) {
  const tilefuse_tensor_info *input, *output;
  EXPECT(tilefuse_artifact_input_count(artifact) == 2);
  EXPECT(tilefuse_artifact_output_count(artifact) == 1);
  SUCCEED(tilefuse_artifact_get_input(artifact, 0, &input));
  SUCCEED(tilefuse_artifact_get_output(artifact, 0, &output));
  EXPECT(strcmp(input->name, "past") == 0 && input->type == TILEFUSE_F32);
  EXPECT(input->rank == 3 && input->shape[1] == -1 && input->shape[2] == 8);
  EXPECT(strcmp(input->dim_names[1], "n") == 0);
  EXPECT(output->alias == 0 && output->storage_shape[1] == 16);

  int64_t shape[3];
  SUCCEED(
      tilefuse_artifact_get_output_shape(artifact, hostInputs, 2, 0, shape));
  EXPECT(memcmp(shape, presentShape, sizeof shape) == 0);
  EXPECT(tilefuse_artifact_get_input(artifact, 2, &input) ==
         TILEFUSE_INVALID_ARGUMENT);
}

static void addBytesWritten(const tilefuse_launch_stats *stats, void *total) {
  *(uint64_t *)total += stats->has_counters ? stats->global_bytes_written : 0;
}

static void runOnHost(const tilefuse_module *module) {
  uint64_t written = 0;
  tilefuse_call call = makeCall(hostInputs, &hostOutput, 1);
  call.on_launch = addBytesWritten;
  call.user_data = &written;
  SUCCEED(tilefuse_module_run_host(module, &call));
  EXPECT(written == sizeof fresh);
  checkAndClearPresent();

  tilefuse_pipeline_options options;
  tilefuse_pipeline_options_init(&options);
  options.depth = 3;
  tilefuse_pipeline *pipeline;
  SUCCEED(tilefuse_pipeline_create(module, &options, &pipeline));
  SUCCEED(tilefuse_pipeline_submit(pipeline, &call));
  SUCCEED(tilefuse_pipeline_wait(pipeline, 0));
  tilefuse_pipeline_release(pipeline);
  checkAndClearPresent();
}

static void countRun(const tilefuse_timing *timing, void *count) {
  *(int *)count += timing->samples == 0;
}

static void runOnDevice(const tilefuse_module *module) {
  float storage[2][16][8] = {{{0}}};
  for (int head = 0; head < 2; ++head)
    memcpy(storage[head], past[head], sizeof past[head]);
  void *cache, *piece;
  SUCCEED(tilefuse_module_allocate(module, sizeof storage, &cache));
  SUCCEED(tilefuse_module_allocate(module, sizeof fresh, &piece));
  SUCCEED(tilefuse_module_upload(module, cache, storage, sizeof storage, NULL));
  SUCCEED(tilefuse_module_upload(module, piece, fresh, sizeof fresh, NULL));

  const tilefuse_tensor inputs[] = {{cache, TILEFUSE_F32, 3, pastShape},
                                    {piece, TILEFUSE_F32, 3, freshShape}};
  const tilefuse_tensor output = {cache, TILEFUSE_F32, 3, presentShape};
  tilefuse_call call = makeCall(inputs, &output, 1);
  size_t workspace = 1;
  SUCCEED(tilefuse_module_get_workspace_size(module, &call, &workspace));
  EXPECT(workspace == 0);
  SUCCEED(tilefuse_module_prepare(module, &call));
  SUCCEED(tilefuse_module_run_device(module, &call));
  SUCCEED(tilefuse_module_synchronize(module, NULL));
  SUCCEED(
      tilefuse_module_download(module, storage, cache, sizeof storage, NULL));
  for (int head = 0; head < 2; ++head)
    memcpy(present[head], storage[head], sizeof present[head]);
  checkAndClearPresent();

  int runs = 0;
  tilefuse_timing_options timing;
  tilefuse_timing_options_init(&timing);
  timing.on_run = countRun;
  timing.user_data = &runs;
  SUCCEED(tilefuse_module_time(module, &call, &timing));
  EXPECT(runs == 1);
  SUCCEED(tilefuse_module_free(module, cache));
  SUCCEED(tilefuse_module_free(module, piece));
}

static void runStoredArtifact(void) {
  tilefuse_artifact *artifact;
  EXPECT(tilefuse_artifact_load_file("absent.tfx", &artifact) ==
         TILEFUSE_IO_ERROR);
  SUCCEED(tilefuse_artifact_load_file("artifacts/cache.all.tfx", &artifact));
  describe(artifact);
  tilefuse_module *module = createModule(artifact);
  tilefuse_artifact_release(artifact);

  tilefuse_device_info device;
  tilefuse_device_info_init(&device);
  SUCCEED(tilefuse_module_get_device_info(module, &device));
  EXPECT(device.kind == TILEFUSE_DEVICE_SIM && device.multiprocessors == 108);
  EXPECT(strcmp(tilefuse_module_target(module), "sm_80") == 0);

  fillCache();
  runOnHost(module);
  runOnDevice(module);
  tilefuse_module_release(module);
}

static const char square[] =
    "!t = tensor<?xf32, #graph.dims<n>>\n"
    "func.func @main(%x: !t {graph.name = \"x\"}) -> !t {\n"
    "  %y = graph.mul %x, %x : !t\n"
    "  return %y : !t\n"
    "}\n";

static void countStep(const char *step, void *count) {
  *(int *)count += step[0] != '\0';
}

static void compileWithGradient(void) {
  const tilefuse_fixed_dim size = {"n", 3};
  const char *wrt = "x";
  int steps = 0;
  tilefuse_compile_options options;
  tilefuse_compile_options_init(&options);
  options.targets = "sm_80";
  options.format = TILEFUSE_FORMAT_GRAPH_TEXT;
  options.dims = &size;
  options.dim_count = 1;
  options.no_cache = 1;
  options.on_progress = countStep;
  options.user_data = &steps;
  options.grad = 1;
  options.wrt = &wrt;
  options.wrt_count = 1;
  options.memory_budget = 1 << 20;
  SUCCEED(tilefuse_check_memory(square, sizeof square - 1, &options));
  EXPECT(tilefuse_check_memory(square, 60, &options) == TILEFUSE_COMPILE_ERROR);

  tilefuse_bytes *bytes;
  tilefuse_artifact *artifact;
  SUCCEED(tilefuse_compile_memory_to_bytes(square, sizeof square - 1, &options,
                                           &bytes));
  EXPECT(steps > 0);
  SUCCEED(tilefuse_artifact_load_memory(tilefuse_bytes_data(bytes),
                                        tilefuse_bytes_size(bytes), &artifact));
  tilefuse_bytes_release(bytes);
  tilefuse_module *module = createModule(artifact);
  tilefuse_artifact_release(artifact);

  float x[] = {1, 2, 3}, seed[] = {1, 10, 100}, y[3], slope[3];
  const tilefuse_tensor inputs[] = {{x, TILEFUSE_F32, 1, &size.size},
                                    {seed, TILEFUSE_F32, 1, &size.size}};
  const tilefuse_tensor outputs[] = {{y, TILEFUSE_F32, 1, &size.size},
                                     {slope, TILEFUSE_F32, 1, &size.size}};
  tilefuse_call call = makeCall(inputs, outputs, 2);
  SUCCEED(tilefuse_module_run_host(module, &call));
  for (int i = 0; i < 3; ++i)
    EXPECT(y[i] == x[i] * x[i] && slope[i] == 2 * x[i] * seed[i]);
  tilefuse_module_release(module);
}

static void explain(void) {
  const tilefuse_fixed_dim size = {"rows", 10};
  tilefuse_explain_options options;
  tilefuse_explain_options_init(&options);
  options.format = TILEFUSE_REPORT_JSON;
  options.card = "L4";
  options.sizes = &size;
  options.size_count = 1;
  tilefuse_bytes *report;
  SUCCEED(tilefuse_explain_file("graphs/linear.graph.mlir", NULL, &options,
                                &report));
  char *text = calloc(tilefuse_bytes_size(report) + 1, 1);
  memcpy(text, tilefuse_bytes_data(report), tilefuse_bytes_size(report));
  // 25600 FLOPs are 2 * 10 * 32 * 40.
  EXPECT(text[0] == '{' && strstr(text, "sm_89") && strstr(text, "25600"));
  free(text);
  tilefuse_bytes_release(report);
}

int main(void) {
  runStoredArtifact();
  compileWithGradient();
  explain();
  puts("all is right");
  return 0;
}
