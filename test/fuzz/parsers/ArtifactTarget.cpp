//===- ArtifactTarget.cpp - Fuzzes the loader of artifacts ----------------===//
//
// A changed file fails its checksums, so it is also loaded with new ones. What
// loads is then run at several sizes, on a driver that does nothing.
//
//===----------------------------------------------------------------------===//

#include "Target.h"
#include "tilefuse/Artifact/Container.h"
#include "tilefuse/Artifact/PlanBuffer.h"
#include "tilefuse/tilefuse.h"

#include <cstdio>
#include <deque>
#include <memory>

using namespace tilefuse;
using namespace tilefuse::artifact;

/// Any other status is a refusal, which is fine.
static bool isOk(tilefuse_status status) {
  if (status == TILEFUSE_INTERNAL_ERROR) {
    std::fprintf(stderr, "internal error: %s\n", tilefuse_last_error());
    std::abort();
  }
  return status == TILEFUSE_OK;
}

namespace {
struct Sections {
  explicit Sections(std::string_view file) {
    if (file.size() < sizeof(Header))
      return;
    Header header;
    std::memcpy(&header, file.data(), sizeof(Header));
    plan = file.substr(sizeof(Header), header.planSize);
    weights = file.substr(std::min<size_t>(header.weightsOffset, file.size()));
  }

  std::string_view plan, weights;
};

/// The tensors of a call in which each symbolic dimension has one size.
class Call {
public:
  Call(const tilefuse_artifact *artifact, int64_t size) {
    for (size_t i = 0; i < tilefuse_artifact_input_count(artifact); ++i) {
      const tilefuse_tensor_info *info = nullptr;
      isOk(tilefuse_artifact_get_input(artifact, i, &info));
      std::vector<int64_t> &shape = addTensor(inputs, *info);
      for (size_t axis = 0; axis < info->rank; ++axis)
        shape[axis] = info->dim_names[axis] ? size : info->shape[axis];
    }
    for (size_t i = 0; i < tilefuse_artifact_output_count(artifact); ++i) {
      const tilefuse_tensor_info *info = nullptr;
      isOk(tilefuse_artifact_get_output(artifact, i, &info));
      isOk(tilefuse_artifact_get_output_shape(
          artifact, inputs.data(), inputs.size(), i,
          addTensor(outputs, *info).data()));
      if (info->alias >= 0)
        outputs.back().data = inputs.at(info->alias).data;
    }
  }

  bool run(const tilefuse_module *module) const {
    tilefuse_call call;
    tilefuse_call_init(&call);
    call.inputs = inputs.data();
    call.input_count = inputs.size();
    call.outputs = outputs.data();
    call.output_count = outputs.size();
    size_t workspace = 0;
    return isOk(
               tilefuse_module_get_workspace_size(module, &call, &workspace)) &&
           isOk(tilefuse_module_run_device(module, &call));
  }

private:
  std::vector<int64_t> &addTensor(std::vector<tilefuse_tensor> &tensors,
                                  const tilefuse_tensor_info &info) {
    std::vector<int64_t> &shape = shapes.emplace_back(info.rank);
    // The driver reads no memory, so any addresses serve that lie far apart.
    auto *address = reinterpret_cast<void *>(shapes.size() << 44);
    tensors.push_back({address, info.type, info.rank, shape.data()});
    return shape;
  }

  std::vector<tilefuse_tensor> inputs, outputs;
  std::deque<std::vector<int64_t>> shapes;
};
} // namespace

/// Says whether any call ran.
static bool loadAndRun(std::string_view file) {
  tilefuse_artifact *loaded = nullptr;
  if (!isOk(tilefuse_artifact_load_memory(file.data(), file.size(), &loaded)))
    return false;
  std::shared_ptr<tilefuse_artifact> artifact(loaded,
                                              tilefuse_artifact_release);
  tilefuse_module_options options;
  tilefuse_module_options_init(&options);
  options.device = TILEFUSE_DEVICE_CUDA;
  tilefuse_module *created = nullptr;
  isOk(tilefuse_module_create(loaded, &options, &created));
  std::shared_ptr<tilefuse_module> module(created, tilefuse_module_release);
  bool hasRun = false;
  for (int64_t size : {0, 3, 128, INT32_MAX}) {
    Call call(loaded, size);
    hasRun |= module && call.run(created);
  }
  return hasRun;
}

/// Keeps the plan, but not the PTX, which only a driver reads. What is left
/// suits the null driver's GPU. Gives nothing unless the plan is a FlatBuffer.
static std::string simplify(const Sections &sections) {
  // The copy is aligned.
  std::vector<uint8_t> bytes(sections.plan.begin(), sections.plan.end());
  if (!isPlanBuffer(bytes))
    return "";
  PlanT plan;
  GetPlan(bytes.data())->UnPackTo(&plan);
  for (const auto &program : plan.programs) {
    program->ptx = "ptx";
    program->compute_capability = 80;
    program->shared_bytes = 0;
    for (const auto &kernel : program->kernels)
      kernel->dynamic_shared_bytes = 0;
  }
  return packFile(plan, sections.weights);
}

bool fuzz::parse(std::string_view bytes) {
  Sections sections(bytes);
  return loadAndRun(bytes) ||
         loadAndRun(packSections(sections.plan, sections.weights)) ||
         loadAndRun(simplify(sections));
}

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size,
                                          size_t maxSize, unsigned seed) {
  constexpr size_t largestUseful = 8 << 10, window = 8;
  auto *text = reinterpret_cast<char *>(data);
  if (size > largestUseful)
    if (std::string simpler = simplify(Sections({text, size}));
        !simpler.empty() && simpler.size() < size)
      size = simpler.copy(text, maxSize);
  size_t planSize = Sections({text, size}).plan.size();
  if (seed % 8 == 0 || planSize < window)
    return LLVMFuzzerMutate(data, size, maxSize);
  // A change that moves bytes breaks the offsets, so most stay in a window.
  size_t start = seed / 8 % (planSize - window + 1) & ~size_t(3);
  LLVMFuzzerMutate(data + sizeof(Header) + start, window, window);
  return size;
}
