//===- Artifact.h - A verified .tfx file ------------------------*- C++ -*-===//

#ifndef TILEFUSE_RUNTIME_ARTIFACT_ARTIFACT_H
#define TILEFUSE_RUNTIME_ARTIFACT_ARTIFACT_H

#include "Artifact/FileBytes.h"
#include "tilefuse/Artifact/Container.h"

namespace tilefuse::runtime {

class Artifact {
public:
  /// Checks everything but the weights' checksum.
  explicit Artifact(FileBytes file);

  const artifact::PlanT &getPlan() const { return plan; }
  std::string_view getBytes() const { return file.view(); }

  /// Checks the weights and returns them. That reads every page, so it waits
  /// until they are needed.
  std::string_view readWeights() const;

private:
  FileBytes file;
  artifact::Header header;
  artifact::PlanT plan;
};

} // namespace tilefuse::runtime

#endif // TILEFUSE_RUNTIME_ARTIFACT_ARTIFACT_H
