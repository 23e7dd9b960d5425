//===- Setting.cpp - The card, target, records and sizes in force ---------===//

#include "Setting.h"

#include "Messages.h"
#include "Running/Executable.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

using namespace llvm;
using namespace tilefuse;
using namespace tilefuse::tool;

tilefuse_device_kind tool::getDeviceKind(const Options &options) {
  if (options.device == DeviceChoice::Cuda || options.card == "live")
    return TILEFUSE_DEVICE_CUDA;
  return options.device == DeviceChoice::Auto && options.card.empty()
             ? TILEFUSE_DEVICE_AUTO
             : TILEFUSE_DEVICE_SIM;
}

std::string tool::getTuningPath(const Options &options) {
  if (options.tuningFile.empty())
    return getDefaultTuningPath();
  return options.tuningFile == "off" ? "" : options.tuningFile;
}

/// The card that --card names, or else the device if it is a GPU.
static Expected<std::optional<Card>>
findChosenCard(const Options &options, const tilefuse_device_info *device) {
  if (!options.card.empty() && options.card != "live")
    return findCard(options.card);
  if (device && device->kind == TILEFUSE_DEVICE_CUDA)
    return describeGpu(*device);
  if (options.card.empty())
    return std::nullopt;
  Expected<tilefuse_device_info> gpu = findDevice(TILEFUSE_DEVICE_CUDA);
  if (!gpu)
    return gpu.takeError();
  return describeGpu(*gpu);
}

Expected<CompileOptions>
tool::getCompileOptions(const Options &options,
                        const tilefuse_device_info *device) {
  Expected<std::optional<Card>> chosen = findChosenCard(options, device);
  if (!chosen)
    return chosen.takeError();
  const std::optional<Card> &card = *chosen;
  CompileOptions compile = options.compile;
  if (compile.targets.empty() && (card || device))
    if (Error error = (card ? chooseTarget(card->computeCapability / 10,
                                           card->computeCapability % 10)
                            : chooseTarget(device->compute_capability_major,
                                           device->compute_capability_minor))
                          .moveInto(compile.targets.emplace_back()))
      return error;

  // The user's own file may be anything, but one that is named must be right.
  std::string path = getTuningPath(options);
  if (!options.tuningFile.empty() && !path.empty()) {
    if (options.command != Command::Tune && !sys::fs::exists(path))
      return makeError("--tuning: there is no file {0}", path);
    if (Error error = checkTuningFile(path))
      return error;
  }
  compile.tuningRecords = loadTuningRecords(card ? card->name : "", path);
  return compile;
}

Expected<Setting> tool::chooseSetting(const Options &options,
                                      const Model &model,
                                      const tilefuse_device_info *device) {
  Expected<CompileOptions> compile = getCompileOptions(options, device);
  if (!compile)
    return compile.takeError();
  std::optional<Card> card = cantFail(findChosenCard(options, device));
  bool isLive = card && (options.card.empty() || options.card == "live");
  return Setting::make(model, std::move(*compile), card, isLive,
                       {options.sizes.begin(), options.sizes.end()});
}

std::string tool::describeSetting(const Setting &setting,
                                  const Options &options) {
  std::string text =
      setting.describe(sys::path::filename(options.source), options.dims);
  return setting.assumed.empty() ? text
                                 : text + "; choose sizes with --at or --dim";
}
