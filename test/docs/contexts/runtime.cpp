#include <tilefuse/jit.hpp>

#include <cassert>

struct Batch {
  Batch(int64_t rows, float value)
      : rows(rows), x(rows * 768, value), y(rows * 768) {}

  int64_t rows;
  std::vector<float> x, y;
};

static void runArtifact() {
  float a[] = {1, 2, 3}, b[] = {4, 5, 6}, sum[3];
#include "running-an-artifact.cpp"

  assert(sum[0] == 5 && sum[1] == 7 && sum[2] == 9);
}

static void runPipeline() {
  tilefuse::Module module(tilefuse::compileMemory(R"(
      !t = tensor<?x768xf32, #graph.dims<rows>>
      func.func @main(%x: !t) -> !t {
        %y = graph.neg %x : !t
        return %y : !t
      })"));
  std::vector<Batch> batches = {{2, 1}, {1, 2}, {3, 3}};
#include "pipelines.cpp"

  for (const Batch &batch : batches)
    assert(batch.y == std::vector<float>(batch.x.size(), -batch.x[0]));
}

int main() {
  runArtifact();
  runPipeline();
}
