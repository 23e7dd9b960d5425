//===- ScheduleFusions.cpp - Variants and their schedules -----------------===//
//
// A region with symbolic sizes gets a few variants. Where a symbol decides the
// alignment of rows, the fast variants assume it to be a multiple, and one more
// serves every other value. A matmul with a symbolic side has a fast variant
// for each class of that side's size in which another schedule wins, and so has
// attention for its queries, and a reduction for its length. Where attention
// has few queries, long keys have variants that split them. A tuning record
// takes the sizes near its own away from all of these.
//
//===----------------------------------------------------------------------===//

#include "Alignment.h"
#include "Families.h"
#include "tilefuse/Dialect/Graph/Analysis/Repeats.h"
#include "tilefuse/Dialect/Graph/Transforms/Passes.h"

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::graph;

/// The size to tune for, where an axis may be symbolic.
static int64_t estimate(ArrayRef<Expr> axes, int64_t typical) {
  Expr size = product(axes);
  if (size.isConstant())
    return std::max<int64_t>(size.getOffset(), 1);
  Expr least =
      size.replaceSymbols([](StringRef) { return std::optional(Expr(1)); });
  return std::max(least.getOffset(), typical);
}

namespace tilefuse::graph {

#define GEN_PASS_DEF_SCHEDULEFUSIONS
#include "tilefuse/Dialect/Graph/Transforms/Passes.h.inc"

namespace {
class VariantChooser {
public:
  VariantChooser(FusionOp fusion, const Device &device,
                 const ForcedSchedule &forced, ArrayRef<TuningRecord> records)
      : fusion(fusion), device(device), forced(forced), records(records) {}

  LogicalResult run() {
    FailureOr<FusedRegion> region = FusedRegion::analyze(fusion);
    if (failed(region))
      return failure();
    std::set<std::string> symbols = findAligningSymbols(fusion, *region);
    if (failed(addSizeClasses(*region,
                              getMultiples(fusion.getContext(), symbols), 0)))
      return failure();
    if (!symbols.empty() &&
        failed(addSizeClasses(*region, nullptr, isMisaligned(symbols))))
      return failure();
    fusion.setSchedulesAttr(ArrayAttr::get(fusion.getContext(), variants));
    if (!region->usesTensorCores() || forced == ForcedSchedule())
      for (const TunedSizes &tuned :
           matchRecords(fusion, *region, records, device.target))
        follow(tuned.space, tuned.record->schedule);
    return success();
  }

private:
  /// Gives the space's sizes to the schedule that `text` names, if it fits.
  void follow(const TuningSpace &space, StringRef text) {
    std::optional<Schedule> schedule = space.find(text, device);
    ScheduleAttr usual = findVariant(fusion, space.getSizes());
    if (!schedule || (usual && Schedule::from(usual) == *schedule))
      return;
    SmallVector<Attribute> kept{space.makeVariant(*schedule)};
    for (auto variant : fusion.getSchedulesAttr().getAsRange<ScheduleAttr>()) {
      Conditions when;
      if (variant.getWhen())
        llvm::append_range(when, variant.getWhen().getValues());
      addCondition(when, space.isElsewhere());
      if (!isNeverTrue(when))
        kept.push_back(Schedule::from(variant).toAttribute(
            fusion.getContext(), space.getRegion().usesTensorCores(),
            variant.getMultiples(), when));
    }
    fusion.setSchedulesAttr(ArrayAttr::get(fusion.getContext(), kept));
  }

  static ProblemSize getTypicalSize(const FusedRegion &region) {
    constexpr int64_t typicalBatch = 16, typicalSide = 2048;
    auto [rowsBegin, rowsEnd] = region.getRowAxes();
    ArrayRef<Expr> domain = region.domain;
    return {estimate(domain.take_front(rowsBegin), typicalBatch),
            estimate(domain.slice(rowsBegin, rowsEnd - rowsBegin), typicalSide),
            estimate(domain.drop_front(rowsEnd),
                     rowsEnd == 0 ? typicalSide * typicalSide : typicalSide),
            // A matmul is split only for a depth that is known to be great.
            estimate(region.depth, region.attention ? typicalSide : 512)};
  }

  FailureOr<Schedule> choose(const FusedRegion &region, const ProblemSize &size,
                             bool isBounded) {
    if (region.reduction)
      return scheduleReduction(region, size, isBounded, device);
    if (!region.usesTensorCores())
      return schedulePointwise(region, size, device);
    ForcedSchedule figures = forced;
    if (variesKeys(region))
      figures.figures.split = 1;
    return search(region, size, figures);
  }

  bool variesKeys(const FusedRegion &region) const {
    return region.attention && !region.depth.isConstant() &&
           forced.figures.split == 0;
  }

  FailureOr<Schedule> search(const FusedRegion &region, const ProblemSize &size,
                             const ForcedSchedule &figures) {
    llvm::Expected<Schedule> schedule =
        (region.attention ? scheduleAttention : scheduleContraction)(
            region, size, device, figures, /*ranking=*/nullptr);
    if (!schedule)
      return emitError(region.attention ? region.attention->getOp()->getLoc()
                                        : region.matmuls.front()->getLoc(),
                       toString(schedule.takeError()));
    return *schedule;
  }

  void add(const FusedRegion &region, const Schedule &schedule,
           DictionaryAttr multiples, ArrayRef<Expr> when) {
    variants.push_back(schedule.toAttribute(
        fusion.getContext(), region.usesTensorCores(), multiples, when));
  }

  /// Adds `unsplit`, and before it the variants that split long `keys`.
  LogicalResult addKeyClasses(const FusedRegion &region, const Expr &keys,
                              ProblemSize size, const Schedule &unsplit,
                              DictionaryAttr multiples, Conditions when) {
    for (int64_t least : {16384, 2048}) {
      Conditions isLong = when;
      addCondition(isLong, keys - least);
      if (!variesKeys(region) || isNeverTrue(isLong))
        continue;
      size.depth = least;
      FailureOr<Schedule> schedule = search(region, size, forced);
      if (failed(schedule))
        return failure();
      if (schedule->split == 1)
        break;
      add(region, *schedule, multiples, isLong);
      addCondition(when, least - 1 - keys);
    }
    add(region, unsplit, multiples, when);
    return success();
  }

  /// Adds the variants for the launches where `guard` is at least zero.
  LogicalResult addSizeClasses(const FusedRegion &general,
                               DictionaryAttr multiples, const Expr &guard) {
    FusedRegion region = general.assuming(multiples);
    ProblemSize size = getTypicalSize(general);
    auto [rowsBegin, rowsEnd] = general.getRowAxes();
    Expr rows =
        product(ArrayRef(general.domain).slice(rowsBegin, rowsEnd - rowsBegin));
    Expr columns = product(ArrayRef(general.domain).drop_front(rowsEnd));
    bool variesRows = !region.reduction && !rows.isConstant();
    const Expr &side = variesRows ? rows : columns;
    SmallVector<int64_t> limits;
    if (region.reduction)
      limits = {16384, 4096, 1024, 128};
    else if (region.usesTensorCores() && guard == 0)
      limits = {256, 16};

    FailureOr<Schedule> larger = choose(region, size, side.isConstant());
    if (failed(larger))
      return failure();
    Conditions atMost;
    for (int64_t limit : limits) {
      if (side.isConstant() || estimate(side, 1) > limit)
        break;
      (variesRows ? size.rows : size.columns) = limit;
      FailureOr<Schedule> smaller = choose(region, size, /*isBounded=*/true);
      if (failed(smaller))
        return failure();
      // The order of a matmul's blocks alone is not worth another kernel.
      Schedule regrouped = *smaller;
      regrouped.group = region.attention ? smaller->group : larger->group;
      if (regrouped == *larger && !region.reduction)
        continue;
      addCondition(atMost, side - limit - 1);
      addCondition(atMost, guard);
      add(region, *larger, multiples, atMost);
      atMost = {limit - side};
      larger = smaller;
    }
    addCondition(atMost, guard);
    return addKeyClasses(region, general.depth, size, *larger, multiples,
                         atMost);
  }

  FusionOp fusion;
  const Device &device;
  const ForcedSchedule &forced;
  ArrayRef<TuningRecord> records;
  SmallVector<Attribute> variants;
};

struct ScheduleFusions : impl::ScheduleFusionsBase<ScheduleFusions> {
  using Base::Base;

  void runOnOperation() override {
    llvm::Expected<Device> device = findDevice(target);
    llvm::Expected<ForcedSchedule> forced = ForcedSchedule::parse(force);
    if (llvm::Error error =
            joinErrors(device.takeError(), forced.takeError())) {
      emitError(UnknownLoc::get(&getContext()), toString(std::move(error)));
      return signalPassFailure();
    }
    if (sharedLimit != 0)
      device->sharedBytesPerBlock = sharedLimit;
    std::vector<TuningRecord> tuned = parseTuningRecords(records);
    Repeats repeats(getOperation());
    for (FusionOp fusion : getOperation().getOps<FusionOp>()) {
      if (ArrayAttr known = repeats.getFirst(fusion).getSchedulesAttr())
        fusion.setSchedulesAttr(known);
      else if (failed(VariantChooser(fusion, *device, *forced, tuned).run()))
        return signalPassFailure();
    }
  }
};
} // namespace

} // namespace tilefuse::graph
