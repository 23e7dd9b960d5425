// The declarations of version 0.1, without their comments. Never edit them.

#ifndef TILEFUSE_SIM_H
#define TILEFUSE_SIM_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct tilefuse_sim_counters {
  uint64_t struct_size;
  uint64_t warp_instructions;
  uint64_t tensor_instructions;
  uint64_t global_bytes_read;
  uint64_t global_bytes_written;
  uint64_t shared_bank_conflicts;
} tilefuse_sim_counters;

int tilefuse_sim_last_launch_counters(tilefuse_sim_counters *out);

typedef struct tilefuse_sim_line_counters {
  uint64_t line;
  uint64_t executions;
  uint64_t global_sectors;
  uint64_t shared_bank_conflicts;
  uint64_t divergent_branches;
} tilefuse_sim_line_counters;

int tilefuse_sim_last_launch_lines(uint64_t capacity,
                                   tilefuse_sim_line_counters *out_lines,
                                   uint64_t *out_count);

const char *tilefuse_sim_last_launch_forms(void);

const char *tilefuse_sim_last_error(void);

int tilefuse_sim_set_arch(const char *arch);

int tilefuse_sim_set_seed(uint64_t seed);
int tilefuse_sim_set_checks(int enabled);

#ifdef __cplusplus
}
#endif

#endif // TILEFUSE_SIM_H
