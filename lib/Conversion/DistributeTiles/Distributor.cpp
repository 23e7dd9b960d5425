//===- Distributor.cpp - One kernel's program, for one thread -------------===//
//
// Each tile becomes the list of scalars that one thread holds, in the order of
// its layout's registers. So an elementwise op repeats for each, and an extract
// or a broadcast only renames. MemoryLowering knows addresses, and
// QueueLowering, WarpgroupDots and Roles know Hopper.
//
// One walk writes a new function. Dialect conversion would pack each tile into
// a struct at every op, which costs more than the rest of the compiler.
//
//===----------------------------------------------------------------------===//

#include "Distributor.h"

#include "QueueLowering.h"
#include "WarpgroupDots.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/TypeUtilities.h"
#include "tilefuse/Target/Device.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::tile;

/// How many a thread holds of a tile, or of a scalar.
static size_t countScalars(Type type) {
  return isTile(type) ? getLayout(type).getRegisters().size() : 1;
}

static bool isFP8(Value value) {
  return isa<Float8E4M3FNType, Float8E5M2Type>(getElementTypeOrSelf(value));
}

namespace {
class Distributor {
public:
  Distributor(KernelOp kernel, LLVM::LLVMFuncOp function,
              LLVM::GlobalOp sharedMemory)
      : kernel(kernel), entry(function.front()),
        b(ImplicitLocOpBuilder::atBlockEnd(kernel.getLoc(), &entry)),
        indices(b, entry), instructions(b),
        memory(b, indices, readThreadId(),
               LLVM::AddressOfOp::create(b, sharedMemory)) {}

  LogicalResult run() {
    size_t buffers = kernel.getBody()->getNumArguments();
    for (BlockArgument buffer : kernel.getBody()->getArguments())
      values[buffer] = {entry.getArgument(buffer.getArgNumber())};
    for (auto [number, name] :
         llvm::enumerate(kernel.getSymbols().getAsValueRange<StringAttr>()))
      indices.defineSymbol(name, entry.getArgument(buffers + number));
    lowerBlock(*kernel.getBody());
    LLVM::ReturnOp::create(b, ValueRange());
    return failure(hasFailed);
  }

private:
  /// A producer's threads lie past the range, but never use the value.
  Expr readThreadId() {
    int64_t threads = int64_t(kernel.getWarps()) * warpSize;
    Value id = NVVM::ThreadIdXOp::create(
        b, b.getI32Type(),
        LLVM::ConstantRangeAttr::get(b.getContext(), 32, 0,
                                     Roles::countThreads(kernel)));
    return indices.bind(id, threads).value_or(0);
  }

  void refuse(Operation *op, StringRef why) {
    op->emitOpError(why);
    hasFailed = true;
  }

  Value getScalar(Value value) {
    return value ? values[value].front() : Value();
  }

  MemoryLowering::Access getAccess(auto op, LayoutAttr layout) {
    MemoryLowering::Access access{op.getMap().getValue(), {}, layout};
    for (auto [index, extent] : llvm::zip_equal(
             op.getIndices(), ArrayRef(access.map.extents).drop_front(2))) {
      std::optional<Expr> variable = indices.bind(getScalar(index), extent);
      if (!variable)
        refuse(op, "uses more distinct scalars than a kernel can index by");
      access.scalars.push_back(variable.value_or(0));
    }
    return access;
  }

  MemoryLowering::Slot getSlot(Value ring, Value number) {
    return MemoryLowering::Slot::of(ring, getScalar(number));
  }

  /// Of all the values, in order.
  Scalars getScalars(ValueRange range) {
    Scalars all;
    for (Value value : range)
      llvm::append_range(all, values[value]);
    return all;
  }

  void define(Value value, Scalars scalars) {
    values[value] = std::move(scalars);
  }

  void lowerBlock(Block &block) {
    for (Operation &op : block)
      if (!hasFailed)
        lower(&op);
  }

  void lower(Operation *op) {
    llvm::TypeSwitch<Operation *>(op)
        .Case<AllocOp, QueueOp, ReleaseOp, scf::YieldOp>([](auto) {})
        .Case([&](BarrierOp) {
          if (specialized)
            specialized->roles.syncConsumers();
          else
            NVVM::Barrier0Op::create(b);
        })
        .Case<AcquireOp, TakeOp, GiveBackOp, CopyBoxOp, StoreBoxOp, StartDotOp,
              AwaitDotsOp, TakeTurnOp, PassTurnOp>(
            [&](auto) { lowerWarpgroupOp(op); })
        .Case([&](BlockCountOp count) {
          define(count, {NVVM::GridDimXOp::create(b, b.getI32Type())});
        })
        .Case([&](CommitOp) { NVVM::CpAsyncCommitGroupOp::create(b); })
        .Case([&](WaitOp wait) {
          NVVM::CpAsyncWaitGroupOp::create(b, wait.getPending());
        })
        .Case([&](BlockIdOp id) {
          define(id, {NVVM::BlockIdXOp::create(b, b.getI32Type())});
        })
        .Case([&](IndexOp index) {
          LayoutAttr layout =
              isTile(index.getType()) ? getLayout(index.getType()) : nullptr;
          define(index,
                 memory.computeIndex(getAccess(index, layout),
                                     getElementTypeOrSelf(index.getType())));
        })
        .Case([&](LoadOp load) {
          define(load,
                 memory.load(getAccess(load, getLayout(load.getType())),
                             getScalar(load.getBuffer()),
                             load.getType().getElementType(), hasStoredBox));
        })
        .Case([&](GatherOp gather) {
          define(gather,
                 memory.gather(getAccess(gather, getLayout(gather.getType())),
                               gather.getSteps().getValue(),
                               getScalars(gather.getChoices()),
                               getScalar(gather.getBuffer()),
                               gather.getType().getElementType()));
        })
        .Case([&](StoreOp store) {
          MemoryLowering::Access access =
              getAccess(store, getLayout(store.getValue().getType()));
          Value buffer = getScalar(store.getBuffer());
          memory.store(access, buffer, values[store.getValue()]);
        })
        .Case([&](CopyOp copy) {
          memory.copy(getAccess(copy, copy.getLayoutAttr()),
                      getScalar(copy.getBuffer()),
                      getSlot(copy.getRing(), copy.getSlot()),
                      getScalar(copy.getEnabled()));
        })
        .Case([&](WriteOp write) {
          memory.write(getSlot(write.getRing(), {}),
                       getLayout(write.getValue().getType()),
                       values[write.getValue()]);
        })
        .Case<ReadOp, DotOp, ExtractOp, SwapOp, ReduceOp, BroadcastOp,
              RoundToTF32Op, SpecializeOp, arith::ConstantOp, scf::ForOp,
              scf::IfOp>([&](auto known) { lowerOp(known); })
        .Default([&](Operation *) { lowerElementwise(op); });
  }

  void lowerOp(ReadOp read) {
    MemoryLowering::Slot slot = getSlot(read.getRing(), read.getSlot());
    slot.type = read.getRingAsRead();
    LayoutAttr layout = getLayout(read.getType());
    Coordinate origin{read.getOrigin()[0], read.getOrigin()[1]};
    if (read.getStretch())
      define(read, memory.readStretched(slot, layout, origin,
                                        read.getStretchFactors()));
    else if (read.repeats())
      define(read, memory.readRepeated(slot, layout, origin));
    else
      define(read, memory.read(slot, layout, origin));
  }

  void lowerOp(arith::ConstantOp constant) {
    if (!isTile(constant.getType()))
      return define(constant, {b.clone(*constant)->getResult(0)});
    auto splat = dyn_cast<SplatElementsAttr>(constant.getValue());
    if (!splat)
      return refuse(constant, "must be a splat in a kernel");
    define(constant, Scalars(countScalars(constant.getType()),
                             arith::ConstantOp::create(
                                 b, splat.getSplatValue<TypedAttr>())));
  }

  /// Registers with the same operands, as after a broadcast, share one op.
  void lowerElementwise(Operation *op) {
    if (!op->hasTrait<OpTrait::Elementwise>() || op->getNumResults() != 1 ||
        op->getNumOperands() > 3)
      return refuse(op, "cannot be in a tile kernel");
    Value result = op->getResult(0);
    // LLVM has no FP8, so its scalars stay bytes.
    if (isa<arith::BitcastOp>(op) && isFP8(result))
      return define(result, values[op->getOperand(0)]);
    if (isa<arith::ExtFOp>(op) && isFP8(op->getOperand(0)) &&
        getElementTypeOrSelf(result).isF16())
      return define(result, instructions.widenFP8(
                                values[op->getOperand(0)],
                                getElementTypeOrSelf(op->getOperand(0))));
    if (isFP8(result) || llvm::any_of(op->getOperands(), isFP8))
      return refuse(op, "cannot take or give FP8, which only widens to f16");
    size_t count = countScalars(result.getType());
    DenseMap<std::tuple<Value, Value, Value>, Value> known;
    Scalars results;
    for (size_t index = 0; index < count; ++index) {
      Value operands[3];
      for (auto [operand, tile] : llvm::zip(operands, op->getOperands()))
        operand = values[tile][isTile(tile.getType()) ? index : 0];
      Value &scalar = known[{operands[0], operands[1], operands[2]}];
      if (!scalar) {
        Operation *copy = b.insert(op->cloneWithoutRegions());
        copy->setOperands(ArrayRef(operands, op->getNumOperands()));
        scalar = copy->getResult(0);
        scalar.setType(getElementTypeOrSelf(result));
      }
      results.push_back(scalar);
    }
    define(result, std::move(results));
  }

  void lowerOp(RoundToTF32Op round) {
    Scalars results;
    for (Value value : values[round.getOperand()])
      results.push_back(LLVM::BitcastOp::create(
          b, b.getF32Type(),
          NVVM::ConvertFloatToTF32Op::create(b, b.getI32Type(), value,
                                             NVVM::FPRoundingMode::RNA)));
    define(round, std::move(results));
  }

  std::map<Coordinate, Value> getByPlace(Value tile) {
    std::map<Coordinate, Value> byPlace;
    for (auto [place, value] : llvm::zip_equal(
             getLayout(tile.getType()).getRegisters(), values[tile]))
      byPlace[place] = value;
    return byPlace;
  }

  void lowerOp(SwapOp swap) {
    std::map<Coordinate, Value> byPlace = getByPlace(swap.getOperand());
    LayoutAttr layout = getLayout(swap.getType());
    Coordinate step{0, int64_t(swap.getDistance())};
    ArrayRef<Coordinate> lanes = layout.getLaneSteps();
    size_t bit = llvm::find(lanes, step) - lanes.begin();
    Scalars swapped;
    for (Coordinate place : layout.getRegisters()) {
      bool isFirst = place.column / step.column % 2 == 0;
      swapped.push_back(
          bit < lanes.size()
              ? instructions.exchange(byPlace[place], int64_t(1) << bit)
              : byPlace[isFirst ? place + step : place - step]);
    }
    define(swap, std::move(swapped));
  }

  void lowerOp(ExtractOp extract) {
    std::map<Coordinate, Value> byPlace = getByPlace(extract.getOperand());
    Scalars part;
    for (Coordinate place : getLayout(extract.getType()).getRegisters())
      part.push_back(byPlace[place + Coordinate{extract.getOrigin()[0],
                                                extract.getOrigin()[1]}]);
    define(extract, std::move(part));
  }

  /// The scalars of each row that the thread has a part of.
  std::map<int64_t, Scalars> getRows(Value tile) {
    std::map<int64_t, Scalars> rows;
    for (auto [place, value] : llvm::zip_equal(
             getLayout(tile.getType()).getRegisters(), values[tile]))
      rows[place.row].push_back(value);
    return rows;
  }

  void lowerOp(BroadcastOp broadcast) {
    std::map<int64_t, Scalars> rows = getRows(broadcast.getOperand());
    Scalars wide;
    for (Coordinate place : getLayout(broadcast.getType()).getRegisters())
      wide.push_back(rows[place.row].front());
    define(broadcast, std::move(wide));
  }

  void lowerOp(ReduceOp reduce) {
    std::map<int64_t, Scalars> rows = getRows(reduce.getOperand());
    ArrayRef<Coordinate> lanes =
        getLayout(reduce.getOperand().getType()).getLaneSteps();
    LayoutAttr result = getLayout(reduce.getType());
    Scalars column;
    for (Coordinate place : result.getRegisters()) {
      // A tree, which is both shorter and more accurate than a chain.
      Scalars &parts = rows[place.row];
      for (size_t next = 0; next + 1 < parts.size(); next += 2)
        parts.push_back(createCombine(b, reduce.getCombiner(), parts[next],
                                      parts[next + 1]));
      Value total = parts.back();
      for (auto [bit, step] : llvm::enumerate(lanes))
        if (step.column != 0 && result.getLaneSteps()[bit].column == 0)
          total =
              createCombine(b, reduce.getCombiner(), total,
                            instructions.exchange(total, int64_t(1) << bit));
      column.push_back(total);
    }
    define(reduce, std::move(column));
  }

  /// Each repeat of a dot's layouts is the operand of one instruction.
  void lowerOp(DotOp dot) {
    auto getFragment = [](ArrayRef<Value> scalars, Type type,
                          Coordinate repeat) {
      LayoutAttr layout = getLayout(type);
      size_t size = size_t(1) << layout.getRegisterSteps().size();
      return scalars.slice(
          (repeat.row * layout.getRepeat().column + repeat.column) * size,
          size);
    };
    auto multiply = [&, types = dot.getByteTypesAttr()](auto... fragments) {
      return types ? instructions.multiplyBytes(fragments..., types)
                   : instructions.multiply(fragments...);
    };
    Scalars lhs = values[dot.getLhs()], rhs = values[dot.getRhs()],
            sums = values[dot.getAddend()];
    Coordinate repeats = getLayout(dot.getType()).getRepeat();
    for (int64_t k = 0;
         k < getLayout(dot.getLhs().getType()).getRepeat().column; ++k) {
      Scalars next;
      for (int64_t row = 0; row < repeats.row; ++row)
        for (int64_t column = 0; column < repeats.column; ++column)
          llvm::append_range(
              next,
              multiply(getFragment(lhs, dot.getLhs().getType(), {row, k}),
                       getFragment(rhs, dot.getRhs().getType(), {k, column}),
                       getFragment(sums, dot.getType(), {row, column})));
      sums = std::move(next);
    }
    define(dot, std::move(sums));
  }

  //===--------------------------------------------------------------------===//
  // Control flow
  //===--------------------------------------------------------------------===//

  /// Narrow elements cross a loop's back edge as the one register that they
  /// share; apart, they would be shuffled at every step. Returns how many do.
  static size_t countCarriedTogether(Type type) {
    if (!isTile(type))
      return 1;
    unsigned bits = getElementTypeOrSelf(type).getIntOrFloatBitWidth();
    LayoutAttr layout = getLayout(type);
    if (bits == 8)
      return std::max(layout.getRun(0), layout.getRun(1)) >= 4 ? 4 : 1;
    return bits == 16 && !layout.getRegisterSteps().empty() ? 2 : 1;
  }

  Scalars flatten(ValueRange carried) {
    Scalars flat;
    for (Value value : carried)
      llvm::append_range(flat, countCarriedTogether(value.getType()) > 1
                                   ? instructions.pack(values[value])
                                   : values[value]);
    return flat;
  }

  void unflatten(ValueRange flat, ValueRange carried) {
    for (Value value : carried) {
      Type type = value.getType();
      size_t count = countScalars(type);
      ValueRange own = flat.take_front(count / countCarriedTogether(type));
      define(value, countCarriedTogether(type) > 1
                        ? instructions.unpack(own, getElementTypeOrSelf(type))
                        : Scalars(own));
      flat = flat.drop_front(own.size());
    }
  }

  /// A slot number that a loop carries, with the size of a slot that it counts.
  using CarriedSlot = std::pair<BlockArgument, int64_t>;

  static SetVector<CarriedSlot> findCarriedSlots(scf::ForOp loop) {
    SetVector<CarriedSlot> slots;
    for (BlockArgument carried : loop.getRegionIterArgs())
      for (Operation *user : carried.getUsers())
        llvm::TypeSwitch<Operation *>(user).Case<ReadOp, CopyOp>(
            [&](auto access) {
              if (access.getSlot() == carried)
                slots.insert(
                    {carried, access.getRing().getType().getSlotBytes()});
            });
    return slots;
  }

  void lowerOp(scf::ForOp loop) {
    // Each slot's offset is carried too. ptxas then keeps it in a uniform
    // register, which shared accesses add for free; a product it would fuse
    // into one multiply-add for each pointer.
    SetVector<CarriedSlot> slots = findCarriedSlots(loop);
    auto withOffsets = [&](ValueRange carried) {
      Scalars flat = flatten(carried);
      for (auto [slot, bytes] : slots)
        flat.push_back(
            indices.scale(getScalar(carried[slot.getArgNumber() - 1]), bytes));
      return flat;
    };
    auto lowered = scf::ForOp::create(
        b, getScalar(loop.getLowerBound()), getScalar(loop.getUpperBound()),
        getScalar(loop.getStep()), withOffsets(loop.getInitArgs()),
        [](OpBuilder &, Location, Value, ValueRange) {});
    // The body is as unrolled as the registers allow.
    MLIRContext *context = b.getContext();
    auto never = LLVM::LoopUnrollAttr::get(context, b.getBoolAttr(true), {}, {},
                                           {}, {}, {}, {});
    lowered->setAttr("loop_annotation",
                     LLVM::LoopAnnotationAttr::get(context, {}, {}, {}, never,
                                                   {}, {}, {}, {}, {}, {}, {},
                                                   {}, {}, {}, {}));
    b.setInsertionPointToStart(lowered.getBody());
    define(loop.getInductionVar(), {lowered.getInductionVar()});
    unflatten(lowered.getRegionIterArgs(), loop.getRegionIterArgs());
    for (auto [slot, offset] : llvm::zip_equal(
             slots, lowered.getRegionIterArgs().take_back(slots.size())))
      indices.defineScaled(getScalar(slot.first), slot.second, offset);
    lowerBlock(*loop.getBody());
    if (!hasFailed)
      scf::YieldOp::create(b, withOffsets(loop.getYieldedValues()));
    b.setInsertionPointAfter(lowered);
    unflatten(lowered.getResults(), loop.getResults());
  }

  void lowerOp(scf::IfOp branch) {
    SmallVector<Type> types;
    for (Type type : branch.getResultTypes()) {
      size_t count = countScalars(type);
      if (size_t together = countCarriedTogether(type); together > 1)
        types.append(count / together, b.getI32Type());
      else
        types.append(count, getElementTypeOrSelf(type));
    }
    auto lowered =
        scf::IfOp::create(b, types, getScalar(branch.getCondition()),
                          /*addThenBlock=*/true, branch.elseBlock() != nullptr);
    for (auto [from, to] :
         llvm::zip_equal(branch->getRegions(), lowered->getRegions()))
      if (!from.empty()) {
        b.setInsertionPointToStart(&to.front());
        lowerBlock(from.front());
        if (!hasFailed)
          scf::YieldOp::create(
              b, flatten(from.front().getTerminator()->getOperands()));
      }
    b.setInsertionPointAfter(lowered);
    unflatten(lowered.getResults(), branch.getResults());
  }

  //===--------------------------------------------------------------------===//
  // Warpgroups
  //===--------------------------------------------------------------------===//

  struct Specialized {
    Roles &roles;
    QueueLowering &queues;
    WarpgroupDots &dots;
  };

  void lowerOp(SpecializeOp op) {
    Roles roles(b, indices, kernel);
    QueueLowering queues(
        b, indices, memory, roles, kernel,
        entry.getArguments().drop_front(kernel.getBody()->getNumArguments() +
                                        kernel.getSymbols().size()));
    WarpgroupDots dots(b, indices, memory, roles);
    Specialized parts{roles, queues, dots};
    specialized = &parts;
    roles.run([&] { queues.initializeBarriers(); },
              [&] { lowerBlock(op.getProducer().front()); },
              [&] {
                lowerBlock(op.getConsumers().front());
                queues.finishStores();
              });
    specialized = nullptr;
  }

  void lowerWarpgroupOp(Operation *op) {
    if (!specialized)
      return refuse(op, "has no producer; run specialize-warps first");
    auto [roles, queues, dots] = *specialized;
    auto getQueue = [](Value queue) { return queue.getDefiningOp<QueueOp>(); };
    llvm::TypeSwitch<Operation *>(op)
        .Case([&](TakeTurnOp) { roles.takeTurn(); })
        .Case([&](PassTurnOp) { roles.passTurn(); })
        .Case([&](AcquireOp acquire) {
          define(acquire, {queues.acquire(getQueue(acquire.getQueue()))});
        })
        .Case([&](TakeOp take) {
          define(take, {queues.take(getQueue(take.getQueue()))});
        })
        .Case([&](GiveBackOp give) {
          queues.giveBack(getQueue(give.getQueue()), getScalar(give.getSlot()),
                          give.getUnlessNegative());
        })
        .Case([&](CopyBoxOp copy) {
          queues.copyBox(copy, getScalars(copy.getOrigin()),
                         getScalar(copy.getSlot()));
        })
        .Case([&](StoreBoxOp store) {
          queues.storeBox(store, getScalars(store.getOrigin()),
                          getScalars(store.getValue()));
          hasStoredBox = true;
        })
        .Case([&](StartDotOp dot) {
          Value lhs = dot.getLhsSlot() ? dot.getLhsSlot() : dot.getLhs();
          define(dot,
                 dots.start(dot, getScalars(lhs), getScalar(dot.getRhsSlot()),
                            values.lookup(dot.getAddend())));
        })
        .Case([&](AwaitDotsOp wait) {
          unflatten(dots.await(wait, getScalars(wait.getSums())),
                    wait.getResults());
        });
  }

  KernelOp kernel;
  Block &entry;
  ImplicitLocOpBuilder b;
  IndexEmitter indices;
  InstructionEmitter instructions;
  MemoryLowering memory;
  DenseMap<Value, Scalars> values;
  /// Set within a `tile.specialize`.
  Specialized *specialized = nullptr;
  /// ptxas would start the loads of all an epilogue's pieces at once, and
  /// spill.
  bool hasStoredBox = false;
  bool hasFailed = false;
};
} // namespace

LogicalResult tilefuse::distribute(KernelOp kernel, LLVM::LLVMFuncOp function,
                                   LLVM::GlobalOp sharedMemory) {
  return Distributor(kernel, function, sharedMemory).run();
}
