#include <tilefuse/jit.h>

#include <stdio.h>

// As DLPack lays it out.
typedef struct {
  struct {
    void *data;
    int32_t deviceType, deviceId, rank;
    uint8_t typeCode, bits;
    uint16_t lanes;
    int64_t *shape, *strides;
    uint64_t byteOffset;
  } dl_tensor;
} ManagedTensor;

static int report(const char *message) {
  fprintf(stderr, "%s\n", message);
  return 1;
}

static int runArtifact(void) {
#include "running-an-artifact.c"

  return sum[0] == 5 && sum[1] == 7 && sum[2] == 9 ? 0 : report("a wrong sum");
}

static int viewTensor(tilefuse_artifact *artifact, tilefuse_module *module) {
  enum { Cuda = 2, Float = 2 };
  int64_t size = 3;
  ManagedTensor tensor = {{NULL, Cuda, 0, 1, Float, 32, 1, &size, NULL, 0}};
  const ManagedTensor *managed = &tensor;
  if (tilefuse_module_allocate(module, 12, &tensor.dl_tensor.data))
    return report(tilefuse_last_error());
  tilefuse_tensor inputs[2];
#include "dlpack.c"

  return inputs[0].data == tensor.dl_tensor.data ? 0 : report("a wrong view");
}

int main(void) {
  tilefuse_artifact *artifact;
  tilefuse_module *module;
  if (tilefuse_artifact_load_file("sum.tfx", &artifact) ||
      tilefuse_module_create(artifact, NULL, &module))
    return report(tilefuse_last_error());
  int status = runArtifact() || viewTensor(artifact, module);
  tilefuse_module_release(module);
  tilefuse_artifact_release(artifact);
  return status;
}
