//===- KernelLibrary.cpp - Each kernel, built when first needed -----------===//

#include "KernelLibrary.h"

#include "tilefuse/Dialect/Graph/Analysis/Workspace.h"

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::graph;

static Conditions getGuards(ScheduleAttr variant) {
  Conditions guards;
  if (variant.getWhen())
    guards.assign(variant.getWhen().getValues().begin(),
                  variant.getWhen().getValues().end());
  if (variant.getMultiples())
    for (NamedAttribute multiple : variant.getMultiples())
      addCondition(guards,
                   0 - mod(Expr::symbol(multiple.getName()),
                           cast<IntegerAttr>(multiple.getValue()).getInt()));
  return guards;
}

/// Whether one tile of a reduction is known to cover its rows.
static bool coversRows(const FusedRegion &region, const Schedule &schedule,
                       ArrayRef<Expr> guards) {
  if (!region.reduction)
    return false;
  Expr spare =
      schedule.columns -
      product(ArrayRef(region.domain).drop_front(region.reduction->keptAxes));
  return spare.isNonNegative() || llvm::any_of(guards, [&](const Expr &guard) {
           return (spare - guard).isNonNegative();
         });
}

Shape Variant::getPartialSums() const {
  Shape shape = getPartialSumsShape(source.region, source.schedule);
  for (const Expr &guard : guards)
    shape.push_back(min(max(guard + 1, 0), 1));
  return shape;
}

FailureOr<MutableArrayRef<Variant>>
KernelLibrary::getVariants(FusionOp fusion) {
  if (!fusion.getSchedules() || fusion.getSchedulesAttr().empty())
    return fusion.emitOpError("has no schedule; run schedule-fusions first");
  auto [entry, isNew] = variants.try_emplace(repeats.getFirst(fusion));
  std::vector<Variant> &built = entry->second;
  if (!isNew)
    return MutableArrayRef(built);
  FailureOr<FusedRegion> general = FusedRegion::analyze(fusion);
  if (failed(general))
    return failure();
  if (computesNothing(fusion))
    return MutableArrayRef(built);

  for (auto attribute : fusion.getSchedulesAttr().getAsRange<ScheduleAttr>()) {
    Schedule schedule = Schedule::from(attribute);
    FusedRegion region = general->assuming(attribute.getMultiples());
    StringRef misfit = schedule.findMisfitOrObstacle(region);
    if (!misfit.empty())
      return fusion.emitOpError("cannot follow its schedule: ") << misfit;

    std::string name = repeats.getKernelName(fusion);
    if (!built.empty())
      name += "_v" + std::to_string(built.size());
    built.push_back({{fusion, std::move(region), schedule},
                     *general,
                     getGuards(attribute),
                     std::move(name)});
  }
  return MutableArrayRef(built);
}

TiledKernel KernelLibrary::getOrBuild(const std::string &name,
                                      function_ref<TiledKernel()> build) {
  auto known = kernels.find(name);
  return known != kernels.end() ? known->second : kernels[name] = build();
}

TiledKernel KernelLibrary::getMain(const Variant &variant) {
  return getOrBuild(variant.name, [&] {
    return tileRegion(
        builder, variant.source,
        coversRows(variant.general, variant.source.schedule, variant.guards),
        variant.name);
  });
}

TiledKernel KernelLibrary::getMerge(const Variant &variant,
                                    const MergeReader *reader) {
  std::string name = variant.name + "_merge";
  if (!reader)
    return getOrBuild(name, [&] {
      return tileMerge(builder, variant.source, nullptr, name);
    });

  // Equal regions differ here only in which result goes to which load.
  name += "_" + repeats.getKernelName(reader->fusion);
  for (auto [load, result] : reader->loads)
    if (load != 0 || result != 0)
      name += "_" + std::to_string(load) + "r" + std::to_string(result);
  // The reader's sizes are written without the variant's assumptions.
  ScheduledRegion source = variant.source;
  source.region = variant.general;
  return getOrBuild(name,
                    [&] { return tileMerge(builder, source, reader, name); });
}
