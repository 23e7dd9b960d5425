#include <tilefuse/jit.h>

#include <stdio.h>

static int report(const char *message) {
  fprintf(stderr, "%s\n", message);
  return 1;
}

int main(void) {
#include "the-jit.c"

  const tilefuse_tensor_info *input;
  if (tilefuse_artifact_get_input(artifact, 0, &input) || input->shape[0] != 8)
    return report("the batch is not fixed");
  tilefuse_artifact_release(artifact);
  return 0;
}
