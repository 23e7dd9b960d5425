// The declarations of version 0.1, without their comments. Never edit them.

#ifndef TILEFUSE_TILEFUSE_H
#define TILEFUSE_TILEFUSE_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TILEFUSE_API __attribute__((visibility("default")))

typedef enum tilefuse_status {
  TILEFUSE_OK = 0,
  TILEFUSE_INVALID_ARGUMENT = 1,
  TILEFUSE_IO_ERROR = 2,
  TILEFUSE_INVALID_ARTIFACT = 3,
  TILEFUSE_UNSUPPORTED = 4,
  TILEFUSE_UNAVAILABLE = 5,
  TILEFUSE_OUT_OF_MEMORY = 6,
  TILEFUSE_DRIVER_ERROR = 7,
  TILEFUSE_DEVICE_FAULT = 8,
  TILEFUSE_INTERNAL_ERROR = 9,
  TILEFUSE_COMPILE_ERROR = 10
} tilefuse_status;

TILEFUSE_API const char *tilefuse_last_error(void);

TILEFUSE_API tilefuse_status tilefuse_set_last_error(tilefuse_status status,
                                                     const char *text);

TILEFUSE_API const char *tilefuse_version(void);

typedef enum tilefuse_type {
  TILEFUSE_F32 = 0,
  TILEFUSE_F16 = 1,
  TILEFUSE_BF16 = 2,
  TILEFUSE_I32 = 3,
  TILEFUSE_I64 = 4,
  TILEFUSE_BOOL = 5,
  TILEFUSE_I8 = 6,
  TILEFUSE_U8 = 7,
  TILEFUSE_F8E4M3 = 8,
  TILEFUSE_F8E5M2 = 9
} tilefuse_type;

TILEFUSE_API size_t tilefuse_type_size(tilefuse_type type);

typedef struct tilefuse_tensor {
  void *data;
  tilefuse_type type;
  size_t rank;
  const int64_t *shape;
} tilefuse_tensor;

typedef struct tilefuse_tensor_info {
  const char *name;
  tilefuse_type type;
  size_t rank;
  const int64_t *shape;
  const char *const *dim_names;
  const int64_t *storage_shape;
  int64_t alias;
} tilefuse_tensor_info;

typedef struct tilefuse_artifact tilefuse_artifact;

TILEFUSE_API tilefuse_status
tilefuse_artifact_load_file(const char *path, tilefuse_artifact **out_artifact);

TILEFUSE_API tilefuse_status tilefuse_artifact_load_memory(
    const void *bytes, size_t size, tilefuse_artifact **out_artifact);

TILEFUSE_API void tilefuse_artifact_release(tilefuse_artifact *artifact);

TILEFUSE_API tilefuse_status tilefuse_artifact_get_bytes(
    const tilefuse_artifact *artifact, const void **out_data, size_t *out_size);

TILEFUSE_API size_t
tilefuse_artifact_input_count(const tilefuse_artifact *artifact);
TILEFUSE_API size_t
tilefuse_artifact_output_count(const tilefuse_artifact *artifact);

TILEFUSE_API tilefuse_status
tilefuse_artifact_get_input(const tilefuse_artifact *artifact, size_t index,
                            const tilefuse_tensor_info **out_info);
TILEFUSE_API tilefuse_status
tilefuse_artifact_get_output(const tilefuse_artifact *artifact, size_t index,
                             const tilefuse_tensor_info **out_info);

TILEFUSE_API tilefuse_status tilefuse_artifact_get_output_shape(
    const tilefuse_artifact *artifact, const tilefuse_tensor *inputs,
    size_t input_count, size_t index, int64_t *out_shape);

typedef enum tilefuse_device_kind {
  TILEFUSE_DEVICE_AUTO = 0,
  TILEFUSE_DEVICE_CUDA = 1,
  TILEFUSE_DEVICE_SIM = 2
} tilefuse_device_kind;

typedef struct tilefuse_device_info {
  size_t struct_size;
  tilefuse_device_kind kind;
  int32_t compute_capability_major;
  int32_t compute_capability_minor;
  int32_t driver_version;
  uint64_t max_shared_bytes_per_block;
  char name[256];
  int32_t ordinal;
  uint32_t multiprocessors;
  uint32_t threads_per_multiprocessor;
  uint32_t clock_khz;
  uint32_t memory_clock_khz;
  uint32_t memory_bus_bits;
  uint64_t l2_bytes;
  uint64_t shared_bytes_per_multiprocessor;
  uint64_t memory_bytes;
} tilefuse_device_info;

static inline void tilefuse_device_info_init(tilefuse_device_info *info) {
  memset(info, 0, sizeof *info);
  info->struct_size = sizeof *info;
}

TILEFUSE_API tilefuse_status tilefuse_device_get_info(
    tilefuse_device_kind kind, int32_t ordinal, tilefuse_device_info *out_info);

typedef struct tilefuse_module tilefuse_module;

typedef struct tilefuse_module_options {
  size_t struct_size;
  tilefuse_device_kind device;
  int32_t ordinal;
  const char *sim_arch;
  void *context;
  uint32_t max_cached_plans;
  uint32_t disable_graphs;
} tilefuse_module_options;

static inline void
tilefuse_module_options_init(tilefuse_module_options *options) {
  memset(options, 0, sizeof *options);
  options->struct_size = sizeof *options;
}

TILEFUSE_API tilefuse_status tilefuse_module_create(
    const tilefuse_artifact *artifact, const tilefuse_module_options *options,
    tilefuse_module **out_module);

TILEFUSE_API void tilefuse_module_release(tilefuse_module *module);

TILEFUSE_API const char *tilefuse_module_target(const tilefuse_module *module);

TILEFUSE_API tilefuse_status tilefuse_module_get_device_info(
    const tilefuse_module *module, tilefuse_device_info *out_info);

typedef struct tilefuse_launch_stats {
  const char *kernel_name;
  uint32_t blocks;
  uint32_t threads_per_block;
  uint32_t shared_bytes;
  uint32_t has_counters;
  uint64_t warp_instructions;
  uint64_t tensor_instructions;
  uint64_t global_bytes_read;
  uint64_t global_bytes_written;
  uint64_t shared_bank_conflicts;
} tilefuse_launch_stats;

typedef struct tilefuse_call {
  size_t struct_size;
  const tilefuse_tensor *inputs;
  size_t input_count;
  const tilefuse_tensor *outputs;
  size_t output_count;
  void (*on_launch)(const tilefuse_launch_stats *stats, void *user_data);
  void *user_data;
  void *stream;
  void *workspace;
  size_t workspace_size;
} tilefuse_call;

static inline void tilefuse_call_init(tilefuse_call *call) {
  memset(call, 0, sizeof *call);
  call->struct_size = sizeof *call;
}

TILEFUSE_API tilefuse_status tilefuse_module_get_workspace_size(
    const tilefuse_module *module, const tilefuse_call *call, size_t *out_size);

TILEFUSE_API tilefuse_status tilefuse_module_run_host(
    const tilefuse_module *module, const tilefuse_call *call);

TILEFUSE_API tilefuse_status tilefuse_module_run_device(
    const tilefuse_module *module, const tilefuse_call *call);

TILEFUSE_API tilefuse_status tilefuse_module_prepare(
    const tilefuse_module *module, const tilefuse_call *call);

TILEFUSE_API tilefuse_status tilefuse_tensor_from_dlpack(
    const void *dl_tensor, const tilefuse_tensor_info *declared,
    const tilefuse_module *module, tilefuse_tensor *out_tensor);

typedef struct tilefuse_pipeline tilefuse_pipeline;

typedef struct tilefuse_pipeline_options {
  size_t struct_size;
  uint32_t depth;
} tilefuse_pipeline_options;

static inline void
tilefuse_pipeline_options_init(tilefuse_pipeline_options *options) {
  memset(options, 0, sizeof *options);
  options->struct_size = sizeof *options;
}

TILEFUSE_API tilefuse_status tilefuse_pipeline_create(
    const tilefuse_module *module, const tilefuse_pipeline_options *options,
    tilefuse_pipeline **out_pipeline);

TILEFUSE_API void tilefuse_pipeline_release(tilefuse_pipeline *pipeline);

TILEFUSE_API tilefuse_status tilefuse_pipeline_submit(
    tilefuse_pipeline *pipeline, const tilefuse_call *call);

TILEFUSE_API tilefuse_status tilefuse_pipeline_wait(tilefuse_pipeline *pipeline,
                                                    size_t max_pending);

TILEFUSE_API tilefuse_status tilefuse_module_allocate(
    const tilefuse_module *module, size_t size, void **out_device_data);

TILEFUSE_API tilefuse_status tilefuse_module_free(const tilefuse_module *module,
                                                  void *device_data);

TILEFUSE_API tilefuse_status
tilefuse_module_upload(const tilefuse_module *module, void *device_data,
                       const void *host_data, size_t size, void *stream);
TILEFUSE_API tilefuse_status
tilefuse_module_download(const tilefuse_module *module, void *host_data,
                         const void *device_data, size_t size, void *stream);

TILEFUSE_API tilefuse_status
tilefuse_module_synchronize(const tilefuse_module *module, void *stream);

typedef struct tilefuse_timing {
  uint32_t samples;
  double median_seconds;
  double min_seconds;
  double max_seconds;
} tilefuse_timing;

typedef struct tilefuse_timing_options {
  size_t struct_size;
  uint32_t warmups;
  uint32_t repeats;
  uint32_t flush_l2;
  void (*on_launch)(const tilefuse_launch_stats *stats,
                    const tilefuse_timing *timing, void *user_data);
  void (*on_run)(const tilefuse_timing *timing, void *user_data);
  void *user_data;
} tilefuse_timing_options;

static inline void
tilefuse_timing_options_init(tilefuse_timing_options *options) {
  memset(options, 0, sizeof *options);
  options->struct_size = sizeof *options;
}

TILEFUSE_API tilefuse_status
tilefuse_module_time(const tilefuse_module *module, const tilefuse_call *call,
                     const tilefuse_timing_options *options);

#ifdef __cplusplus
}
#endif

#endif // TILEFUSE_TILEFUSE_H
