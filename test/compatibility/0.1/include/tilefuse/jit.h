// The declarations of version 0.1, without their comments. Never edit them.

#ifndef TILEFUSE_JIT_H
#define TILEFUSE_JIT_H

#include "tilefuse/tilefuse.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum tilefuse_model_format {
  TILEFUSE_FORMAT_AUTO = 0,
  TILEFUSE_FORMAT_ONNX = 1,
  TILEFUSE_FORMAT_GRAPH_TEXT = 2
} tilefuse_model_format;

typedef struct tilefuse_fixed_dim {
  const char *name;
  int64_t size;
} tilefuse_fixed_dim;

typedef struct tilefuse_compile_options {
  size_t struct_size;
  const char *targets;
  tilefuse_device_kind device;
  int32_t ordinal;
  const char *precision;
  const tilefuse_fixed_dim *dims;
  size_t dim_count;
  const char *const *aliases;
  size_t alias_count;
  int64_t capacity;
  const char *schedule;
  const char *tuning_records;
  int32_t no_fusion;
  tilefuse_model_format format;
  const char *data_dir;
  const char *cache_dir;
  int32_t no_cache;
  void (*on_progress)(const char *step, void *user_data);
  void *user_data;
  int32_t grad;
  int32_t no_recompute;
  const char *const *wrt;
  size_t wrt_count;
  int64_t memory_budget;
} tilefuse_compile_options;

static inline void
tilefuse_compile_options_init(tilefuse_compile_options *options) {
  memset(options, 0, sizeof *options);
  options->struct_size = sizeof *options;
}

TILEFUSE_API tilefuse_status
tilefuse_compile_file(const char *path, const tilefuse_compile_options *options,
                      tilefuse_artifact **out_artifact);

TILEFUSE_API tilefuse_status tilefuse_compile_memory(
    const void *model, size_t size, const tilefuse_compile_options *options,
    tilefuse_artifact **out_artifact);

typedef struct tilefuse_bytes tilefuse_bytes;

TILEFUSE_API tilefuse_status tilefuse_compile_file_to_bytes(
    const char *path, const tilefuse_compile_options *options,
    tilefuse_bytes **out_bytes);

TILEFUSE_API tilefuse_status tilefuse_compile_memory_to_bytes(
    const void *model, size_t size, const tilefuse_compile_options *options,
    tilefuse_bytes **out_bytes);

TILEFUSE_API const void *tilefuse_bytes_data(const tilefuse_bytes *bytes);
TILEFUSE_API size_t tilefuse_bytes_size(const tilefuse_bytes *bytes);

TILEFUSE_API void tilefuse_bytes_release(tilefuse_bytes *bytes);

TILEFUSE_API tilefuse_status
tilefuse_check_file(const char *path, const tilefuse_compile_options *options);

TILEFUSE_API tilefuse_status tilefuse_check_memory(
    const void *model, size_t size, const tilefuse_compile_options *options);

typedef enum tilefuse_report_format {
  TILEFUSE_REPORT_TEXT = 0,
  TILEFUSE_REPORT_JSON = 1,
  TILEFUSE_REPORT_HTML = 2
} tilefuse_report_format;

typedef struct tilefuse_explain_options {
  size_t struct_size;
  tilefuse_report_format format;
  const char *card;
  const tilefuse_fixed_dim *sizes;
  size_t size_count;
} tilefuse_explain_options;

static inline void
tilefuse_explain_options_init(tilefuse_explain_options *options) {
  memset(options, 0, sizeof *options);
  options->struct_size = sizeof *options;
}

TILEFUSE_API tilefuse_status tilefuse_explain_file(
    const char *path, const tilefuse_compile_options *options,
    const tilefuse_explain_options *explain, tilefuse_bytes **out_report);

TILEFUSE_API tilefuse_status tilefuse_explain_memory(
    const void *model, size_t size, const tilefuse_compile_options *options,
    const tilefuse_explain_options *explain, tilefuse_bytes **out_report);

#ifdef __cplusplus
}
#endif

#endif // TILEFUSE_JIT_H
