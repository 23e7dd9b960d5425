//===- Instructions.cpp - PTX instructions on scalars ---------------------===//

#include "Instructions.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/IR/Matchers.h"
#include "tilefuse/Support/ElementBytes.h"
#include "tilefuse/Target/Device.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace tilefuse;

static constexpr int64_t wordBytes = 4;

std::string tilefuse::listOperands(size_t first, size_t count) {
  SmallVector<std::string> names;
  for (size_t index = first; index < first + count; ++index)
    names.push_back("$" + std::to_string(index));
  return "{" + llvm::join(names, ", ") + "}";
}

static Type getVectorOrScalar(Type element, int64_t count) {
  return count == 1 ? element : VectorType::get(count, element);
}

//===----------------------------------------------------------------------===//
// Packing
//===----------------------------------------------------------------------===//

Value InstructionEmitter::getPosition(size_t index) {
  return arith::ConstantIntOp::create(b, int64_t(index), 32);
}

Value InstructionEmitter::bitcast(Value value, Type type) {
  if (auto earlier = value.getDefiningOp<LLVM::BitcastOp>())
    value = earlier.getArg();
  return value.getType() == type ? value
                                 : LLVM::BitcastOp::create(b, type, value);
}

/// Returns the vector that `values` were separated from, if they are all of it.
static Value findSource(ArrayRef<Value> values) {
  Value source;
  for (auto [index, value] : llvm::enumerate(values)) {
    auto extract = value.getDefiningOp<LLVM::ExtractElementOp>();
    APInt position;
    if (!extract || (source && extract.getVector() != source) ||
        !matchPattern(extract.getPosition(), m_ConstantInt(&position)) ||
        position != index ||
        extract.getVector().getType().getNumElements() !=
            int64_t(values.size()))
      return {};
    source = extract.getVector();
  }
  return source;
}

Value InstructionEmitter::join(ArrayRef<Value> values) {
  if (values.size() == 1)
    return values.front();
  if (Value source = findSource(values))
    return source;
  Value vector = LLVM::PoisonOp::create(
      b, VectorType::get(int64_t(values.size()), values.front().getType()));
  for (auto [index, value] : llvm::enumerate(values))
    vector =
        LLVM::InsertElementOp::create(b, vector, value, getPosition(index));
  return vector;
}

Scalars InstructionEmitter::separate(Value aggregate) {
  Scalars parts;
  if (auto vector = dyn_cast<VectorType>(aggregate.getType())) {
    for (int64_t index = 0; index < vector.getNumElements(); ++index)
      parts.push_back(
          LLVM::ExtractElementOp::create(b, aggregate, getPosition(index)));
  } else if (auto fields =
                 dyn_cast<LLVM::LLVMStructType>(aggregate.getType())) {
    for (int64_t index : llvm::seq<int64_t>(int64_t(fields.getBody().size())))
      parts.push_back(LLVM::ExtractValueOp::create(b, aggregate, index));
  } else {
    parts.push_back(aggregate);
  }
  return parts;
}

Scalars InstructionEmitter::pack(ArrayRef<Value> values) {
  Scalars stored(values), words;
  for (Value &value : stored)
    if (value.getType().isInteger(1))
      value = arith::ExtUIOp::create(b, b.getI8Type(), value);
  int64_t bytes = getElementBytes(stored.front().getType());
  size_t perWord = std::clamp<size_t>(wordBytes / bytes, 1, stored.size());
  for (size_t first = 0; first < stored.size(); first += perWord) {
    Value group = join(ArrayRef(stored).slice(first, perWord));
    if (bytes > wordBytes)
      llvm::append_range(
          words, separate(bitcast(group, VectorType::get(2, b.getI32Type()))));
    else
      words.push_back(bitcast(group, b.getIntegerType(8 * bytes * perWord)));
  }
  return words;
}

Scalars InstructionEmitter::unpack(ValueRange words, Type element) {
  Type stored = element.isInteger(1) ? b.getI8Type() : element;
  int64_t wordsEach = llvm::divideCeil(getElementBytes(stored), wordBytes);
  int64_t count = wordsEach * getElementBytes(words.front().getType()) /
                  getElementBytes(stored);
  Scalars values;
  for (size_t first = 0; first < words.size(); first += wordsEach)
    llvm::append_range(
        values, separate(bitcast(join(Scalars(words.slice(first, wordsEach))),
                                 getVectorOrScalar(stored, count))));
  if (element.isInteger(1))
    for (Value &value : values)
      value = arith::CmpIOp::create(b, arith::CmpIPredicate::ne, value,
                                    arith::ConstantIntOp::create(b, 0, 8));
  return values;
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

namespace {
/// The registers of a load or store of some bytes.
struct Words {
  Words(Builder &builder, int64_t bytes)
      : count(llvm::divideCeil(bytes, wordBytes)),
        type(builder.getIntegerType(8 * std::min(bytes, wordBytes))),
        // PTX has no 8-bit registers.
        registerType(bytes == 1 ? builder.getI16Type() : type),
        constraint(bytes < wordBytes ? "h" : "r") {}

  std::string getSuffix() const {
    return (count == 1 ? "" : ".v" + std::to_string(count)) + ".b" +
           std::to_string(type.getIntOrFloatBitWidth());
  }

  /// Lists the operands from `$first` on.
  std::string getOperands(int64_t first) const {
    return count == 1 ? "$" + std::to_string(first)
                      : listOperands(first, count);
  }

  int64_t count;
  Type type, registerType;
  StringRef constraint;
};
} // namespace

static Operation *createAssembly(ImplicitLocOpBuilder &b, Type result,
                                 ValueRange operands, StringRef text,
                                 ArrayRef<std::string> constraints,
                                 bool isOrdered = false) {
  return LLVM::InlineAsmOp::create(
      b, result, operands, text, llvm::join(constraints, ","),
      /*has_side_effects=*/isOrdered || !result, /*is_align_stack=*/false,
      LLVM::TailCallKind::None, nullptr, nullptr);
}

static std::string getConstraint(Type type) {
  if (auto pointer = dyn_cast<LLVM::LLVMPointerType>(type))
    return pointer.getAddressSpace() == unsigned(NVVM::NVVMMemorySpace::Shared)
               ? "r"
               : "l";
  return type.isInteger(1)    ? "b"
         : type.isInteger(16) ? "h"
         : type.isInteger(64) ? "l"
                              : "r";
}

Value InstructionEmitter::assemble(const Twine &text, ValueRange operands,
                                   Type resultType) {
  SmallVector<std::string> constraints;
  if (resultType)
    constraints.push_back("=" + getConstraint(resultType));
  llvm::append_range(constraints,
                     llvm::map_range(operands.getTypes(), getConstraint));
  constraints.emplace_back("~{memory}");
  Operation *op = createAssembly(b, resultType, operands, text.str(),
                                 constraints, /*isOrdered=*/true);
  return resultType ? op->getResult(0) : Value();
}

Scalars InstructionEmitter::assembleUpdate(const Twine &text, size_t results,
                                           ArrayRef<Value> tied,
                                           ValueRange operands, Type element) {
  if (results == 0) {
    assemble(text, operands);
    return {};
  }
  SmallVector<Type> types(results, element ? element : b.getF32Type());
  llvm::copy(ValueRange(tied).getTypes(), types.begin());
  SmallVector<std::string> constraints;
  for (Type type : types)
    constraints.emplace_back(type.isF32() ? "=f" : "=r");
  llvm::append_range(constraints,
                     llvm::map_range(operands.getTypes(), getConstraint));
  for (size_t index = 0; index < tied.size(); ++index)
    constraints.push_back(std::to_string(index));
  constraints.emplace_back("~{memory}");
  SmallVector<Value> all(operands);
  llvm::append_range(all, tied);
  auto type = LLVM::LLVMStructType::getLiteral(b.getContext(), types);
  return separate(
      createAssembly(b, type, all, text.str(), constraints, /*isOrdered=*/true)
          ->getResult(0));
}

// LLVM has no predicated access, and a branch around each would keep a thread's
// loads from being in flight together. So global accesses are inline PTX.
Scalars InstructionEmitter::loadGlobal(Address from, Type element,
                                       int64_t count, Value predicate,
                                       bool staysPut) {
  Words words(b, count * getElementBytes(element));
  SmallVector<std::string> constraints(words.count,
                                       ("=" + words.constraint).str());
  constraints.emplace_back("l");
  SmallVector<Value> operands{from.pointer};
  std::string text = llvm::formatv(
      "ld.global{0}{1} {2}, [${3}+{4}];", staysPut ? "" : ".nc",
      words.getSuffix(), words.getOperands(0), words.count, from.offset);
  if (predicate) {
    text = "@$" + std::to_string(words.count + 1) + " " + text;
    constraints.emplace_back("b");
    operands.push_back(predicate);
    // Each result starts as the zero that is tied to it.
    operands.append(words.count,
                    arith::ConstantIntOp::create(b, words.registerType, 0));
    for (int64_t index = 0; index < words.count; ++index)
      constraints.push_back(std::to_string(index));
  }
  Type result =
      words.count == 1
          ? words.registerType
          : LLVM::LLVMStructType::getLiteral(
                b.getContext(), SmallVector<Type>(words.count, words.type));
  Scalars loaded = separate(
      createAssembly(b, result, operands, text, constraints)->getResult(0));
  if (words.type != words.registerType)
    loaded[0] = arith::TruncIOp::create(b, words.type, loaded[0]);
  return unpack(loaded, element);
}

void InstructionEmitter::storeGlobal(Address to, ArrayRef<Value> values,
                                     Value predicate) {
  Words words(b, int64_t(values.size()) *
                     getElementBytes(values.front().getType()));
  Scalars operands = pack(values);
  if (words.type != words.registerType)
    operands[0] = arith::ExtUIOp::create(b, words.registerType, operands[0]);
  operands.push_back(to.pointer);
  SmallVector<std::string> constraints(words.count, words.constraint.str());
  constraints.emplace_back("l");
  std::string text =
      llvm::formatv("st.global{0} [${1}+{2}], {3};", words.getSuffix(),
                    words.count, to.offset, words.getOperands(0));
  if (predicate) {
    text = "@$" + std::to_string(operands.size()) + " " + text;
    constraints.emplace_back("b");
    operands.push_back(predicate);
  }
  createAssembly(b, Type(), operands, text, constraints);
}

Value InstructionEmitter::getPointer(Address address) {
  if (address.offset == 0)
    return address.pointer;
  return LLVM::GEPOp::create(
      b, address.pointer.getType(), b.getI8Type(), address.pointer,
      Value(arith::ConstantIntOp::create(b, address.offset, 32)));
}

Scalars InstructionEmitter::loadShared(Address from, Type element,
                                       int64_t count) {
  int64_t bytes = count * getElementBytes(element);
  Words words(b, bytes);
  Value loaded = LLVM::LoadOp::create(
      b, getVectorOrScalar(words.type, words.count), getPointer(from), bytes);
  return unpack(separate(loaded), element);
}

void InstructionEmitter::storeShared(Address to, ArrayRef<Value> values) {
  Value packed = join(pack(values));
  LLVM::StoreOp::create(b, packed, getPointer(to),
                        values.size() *
                            getElementBytes(values.front().getType()));
}

void InstructionEmitter::copyAsync(Address to, Address from, int64_t bytes,
                                   Value sourceBytes) {
  // Tiles are not read again from L1, but only whole vectors can bypass it.
  auto cache = bytes == vectorBytes ? NVVM::LoadCacheModifierKind::CG
                                    : NVVM::LoadCacheModifierKind::CA;
  Value destination = getPointer(to);
  NVVM::CpAsyncOp::create(b, destination, getPointer(from), bytes, cache,
                          sourceBytes);
}

//===----------------------------------------------------------------------===//
// Tensor cores
//===----------------------------------------------------------------------===//

Scalars InstructionEmitter::loadMatrices(Address from, Type element,
                                         unsigned matrices, bool isTransposed) {
  Type result = b.getI32Type();
  if (matrices > 1)
    result = LLVM::LLVMStructType::getLiteral(
        b.getContext(), SmallVector<Type>(matrices, result));
  Value loaded = NVVM::LdMatrixOp::create(
      b, result, getPointer(from), matrices,
      isTransposed ? NVVM::MMALayout::col : NVVM::MMALayout::row,
      NVVM::LdStMatrixShapeAttr::get(b.getContext(), 8, 8),
      NVVM::LdStMatrixEltType::B16);
  return unpack(separate(loaded), element);
}

void InstructionEmitter::storeMatrices(Address to, ArrayRef<Value> values,
                                       bool isTransposed) {
  NVVM::StMatrixOp::create(b, getPointer(to), pack(values),
                           isTransposed ? NVVM::MMALayout::col
                                        : NVVM::MMALayout::row,
                           NVVM::LdStMatrixShapeAttr::get(b.getContext(), 8, 8),
                           NVVM::LdStMatrixEltType::B16);
}

Scalars InstructionEmitter::multiply(ArrayRef<Value> lhs, ArrayRef<Value> rhs,
                                     ArrayRef<Value> sums) {
  Type element = lhs.front().getType();
  NVVM::MMATypes kind = element.isF32()   ? NVVM::MMATypes::tf32
                        : element.isF16() ? NVVM::MMATypes::f16
                                          : NVVM::MMATypes::bf16;
  auto getRegisters = [&](ArrayRef<Value> values) {
    Scalars words = pack(values);
    if (element.isF16())
      for (Value &word : words)
        word = bitcast(word, VectorType::get(2, element));
    return words;
  };
  Scalars left = getRegisters(lhs), right = getRegisters(rhs);
  auto result = LLVM::LLVMStructType::getLiteral(
      b.getContext(), SmallVector<Type>(sums.size(), b.getF32Type()));
  int64_t shape[] = {16, 8, element.isF32() ? 8 : 16};
  return separate(NVVM::MmaOp::create(
      b, b.getLoc(), result, left, right, sums, shape, std::nullopt,
      std::nullopt, std::array{kind, kind},
      std::array{NVVM::MMALayout::row, NVVM::MMALayout::col}));
}

std::string InstructionEmitter::getByteSuffix(ArrayAttr types) {
  std::string suffix =
      cast<TypeAttr>(types[0]).getValue().isInteger() ? "s32" : "f32";
  for (Type type : types.getAsValueRange<TypeAttr>())
    if (type.isInteger())
      suffix += type.isUnsignedInteger() ? ".u8" : ".s8";
    else
      suffix += isa<Float8E4M3FNType>(type) ? ".e4m3" : ".e5m2";
  return suffix;
}

// As inline PTX, which lets the module's PTX version follow from its text.
Scalars InstructionEmitter::multiplyBytes(ArrayRef<Value> lhs,
                                          ArrayRef<Value> rhs,
                                          ArrayRef<Value> sums,
                                          ArrayAttr types) {
  Type sum = sums.front().getType();
  Scalars operands = pack(lhs);
  llvm::append_range(operands, pack(rhs));
  std::string kind = sum.isF32() ? "f" : "r", suffix = getByteSuffix(types);
  SmallVector<std::string> constraints(sums.size(), "=" + kind);
  constraints.append(operands.size(), "r");
  constraints.append(sums.size(), kind);
  llvm::append_range(operands, sums);
  auto result = LLVM::LLVMStructType::getLiteral(
      b.getContext(), SmallVector<Type>(sums.size(), sum));
  // Unless it is ordered, LLVM may move it to where only some lanes run.
  return separate(createAssembly(b, result, operands,
                                 "mma.sync.aligned.m16n8k32.row.col." + suffix +
                                     (sum.isF32() ? ".f32" : ".s32") +
                                     " {$0, $1, $2, $3}, {$4, $5, $6, $7}, "
                                     "{$8, $9}, {$10, $11, $12, $13};",
                                 constraints, /*isOrdered=*/true)
                      ->getResult(0));
}

// An E5M2 is the upper byte of an f16. An E4M3's exponent has one bit fewer.
Scalars InstructionEmitter::widenFP8(ArrayRef<Value> bytes, Type type) {
  auto constant = [&](uint32_t bits) -> Value {
    return arith::ConstantIntOp::create(b, int32_t(bits), 32);
  };
  auto mask = [&](Value word, uint32_t half) -> Value {
    return arith::AndIOp::create(b, word, constant(half << 16 | half));
  };
  auto pairType = VectorType::get(2, b.getF16Type());
  Scalars halves;
  for (size_t first = 0; first < bytes.size(); first += 2) {
    Value pair =
        pack({bytes[first], bytes[std::min(first + 1, bytes.size() - 1)]})
            .front();
    constexpr uint32_t toUpperBytes = 0x1404;
    Value word = LLVM::CallIntrinsicOp::create(
                     b, b.getI32Type(), b.getStringAttr("llvm.nvvm.prmt"),
                     ValueRange{arith::ExtUIOp::create(b, b.getI32Type(), pair),
                                constant(0), constant(toUpperBytes)})
                     .getResult(0);
    if (isa<Float8E4M3FNType>(type)) {
      Value fields = mask(arith::ShRUIOp::create(b, word, constant(1)), 0x3f80);
      // Only a NaN's fields are all ones, and carry into the exponent's top
      // bit.
      Value top =
          mask(arith::AddIOp::create(b, fields, constant(0x00800080)), 0x4000);
      Value sign = mask(word, 0x8000);
      word =
          arith::OrIOp::create(b, arith::OrIOp::create(b, fields, top), sign);
      constexpr uint32_t twiceTwoToTheEighth = 0x5c005c00;
      Value scale = bitcast(constant(twiceTwoToTheEighth), pairType);
      word = LLVM::FMulOp::create(b, bitcast(word, pairType), scale);
    }
    llvm::append_range(halves, separate(bitcast(word, pairType)));
  }
  halves.resize(bytes.size());
  return halves;
}

Value InstructionEmitter::exchange(Value value, int64_t mask) {
  auto constant = [&](int64_t number) {
    return arith::ConstantIntOp::create(b, number, 32);
  };
  Scalars words = pack(value);
  for (Value &word : words)
    word = NVVM::ShflOp::create(b, b.getI32Type(), constant(-1), word,
                                constant(mask), constant(warpSize - 1),
                                NVVM::ShflKind::bfly, UnitAttr());
  return unpack(words, value.getType()).front();
}
