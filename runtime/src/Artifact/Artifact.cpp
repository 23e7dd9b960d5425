//===- Artifact.cpp - Reads the container of a .tfx file ------------------===//

#include "Artifact/Artifact.h"

#include "Artifact/PlanVerifier.h"
#include "Error.h"
#include "tilefuse/Artifact/PlanBuffer.h"

using namespace tilefuse;
using namespace tilefuse::artifact;
using runtime::fail;
using runtime::failDamaged;

static Header readHeader(std::string_view file) {
  Header header;
  if (file.starts_with("version https://git-lfs."))
    fail(TILEFUSE_INVALID_ARTIFACT,
         "the file is a Git LFS pointer, not an artifact; run `git lfs pull`");
  if (!file.starts_with(std::string_view(fileMagic.data(), fileMagic.size())))
    fail(TILEFUSE_INVALID_ARTIFACT, "not a tilefuse artifact");
  if (file.size() < sizeof(Header))
    failDamaged("it is cut short inside its header");
  std::memcpy(&header, file.data(), sizeof(Header));

  if (header.version > formatVersion)
    fail(TILEFUSE_UNSUPPORTED, "the artifact has format version ",
         header.version, ", but this runtime reads up to version ",
         formatVersion, "; use a newer tilefuse or compile the model again");
  if (header.version == 0 || header.reserved != 0 || header.padding != 0)
    failDamaged("its header is malformed");

  uint64_t fileSize = 0;
  if (header.planSize < sizeof(flatbuffers::uoffset_t) ||
      header.planSize >= FLATBUFFERS_MAX_BUFFER_SIZE ||
      header.weightsOffset < sizeof(Header) + header.planSize ||
      (header.weightsSize && header.weightsOffset % weightsAlignment) ||
      __builtin_add_overflow(header.weightsOffset, header.weightsSize,
                             &fileSize))
    failDamaged("its header gives impossible section sizes");
  if (file.size() != fileSize)
    failDamaged("it has ", file.size(), " bytes, but its header says ",
                fileSize);
  return header;
}

runtime::Artifact::Artifact(FileBytes bytes)
    : file(std::move(bytes)), header(readHeader(file.view())) {
  std::string_view section =
      file.view().substr(sizeof(Header), header.planSize);
  if (checksum(section) != header.planChecksum)
    failDamaged("the checksum of its plan is wrong");
  if (!isPlanBuffer(
          {reinterpret_cast<const uint8_t *>(section.data()), section.size()}))
    failDamaged("its plan is not a valid FlatBuffer");
  GetPlan(section.data())->UnPackTo(&plan);
  verifyPlan(plan, header.weightsSize);
}

std::string_view runtime::Artifact::readWeights() const {
  std::string_view weights = file.view().substr(header.weightsOffset);
  if (checksum(weights) != header.weightsChecksum)
    failDamaged("the checksum of its weights is wrong");
  return weights;
}
