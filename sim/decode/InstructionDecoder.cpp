// Matching of modifiers, and binding of operands to registers and constants.

#include "decode/InstructionDecoder.h"

#include "decode/SpecialRegisters.h"
#include "machine/memory/Memory.h"
#include "support/Error.h"

#include <algorithm>

namespace tilefuse::sim {

using SyntaxKind = OperandSyntax::Kind;

InstructionDecoder::InstructionDecoder(const Statement &statement,
                                       const PtxTarget &target,
                                       KernelNames &names, Kernel &kernel)
    : kernel(kernel), statement(statement), target(target), names(names),
      operandPool(kernel.operandPool) {
  std::string_view opcode = statement.opcode;
  size_t dot = opcode.find('.');
  firstWord = opcode.substr(0, dot);
  while (dot != std::string_view::npos) {
    size_t start = dot + 1;
    dot = opcode.find('.', start);
    pendingModifiers.push_back(opcode.substr(start, dot - start));
  }
  if (statement.guard)
    instruction.guard = bindRegister(*statement.guard, 1, Fit::Exact);
}

void InstructionDecoder::reject(const std::string &reason) const {
  fail(Status::InvalidPtx, "line ", statement.line, ": ", reason, ": ",
       statement.text);
}

void InstructionDecoder::finish() const {
  if (!pendingModifiers.empty())
    reject(concat("unknown or misplaced modifier .", pendingModifiers.front()));
  if (operandsLeft() != 0)
    reject("too many operands");
}

void InstructionDecoder::require(unsigned sm, unsigned version) const {
  if (target.sm < sm)
    reject(concat("this form needs .target sm_", sm));
  if (target.version < version)
    reject(
        concat("this form needs .version ", version / 10, ".", version % 10));
}

void InstructionDecoder::requireHopper(unsigned version) const {
  if (target.sm != 90 || !target.isSpecific)
    reject("this form needs .target sm_90a");
  require(90, version);
}

bool InstructionDecoder::accept(std::string_view modifier) {
  auto found = std::ranges::find(pendingModifiers, modifier);
  if (found == pendingModifiers.end())
    return false;
  pendingModifiers.erase(found);
  return true;
}

void InstructionDecoder::expect(std::string_view modifier) {
  expectOneOf({modifier});
}

void InstructionDecoder::expectInOrder(std::string_view first,
                                       std::string_view second) {
  if (std::ranges::find(pendingModifiers, first) >
      std::ranges::find(pendingModifiers, second))
    reject(concat("expected .", first, ".", second));
  expect(first);
  expect(second);
}

std::optional<unsigned> InstructionDecoder::acceptOneOf(Choices choices) {
  for (const std::string_view &choice : choices)
    if (accept(choice))
      return &choice - choices.begin();
  return std::nullopt;
}

unsigned InstructionDecoder::expectOneOf(Choices choices) {
  if (std::optional<unsigned> choice = acceptOneOf(choices))
    return *choice;
  std::string list;
  for (std::string_view choice : choices)
    list += concat(list.empty() ? "." : " or .", choice);
  reject("expected " + list);
}

bool InstructionDecoder::endsWithType(TypeSet allowed) const {
  if (pendingModifiers.empty())
    return false;
  std::optional<Type> type = findType(pendingModifiers.back());
  return type && allowed.contains(*type);
}

Type InstructionDecoder::expectType(TypeSet allowed) {
  for (std::string_view modifier : pendingModifiers) {
    std::optional<Type> type = findType(modifier);
    if (!type)
      continue;
    if (!allowed.contains(*type))
      reject(concat("type .", modifier, " is not supported here"));
    accept(modifier);
    return *type;
  }
  reject("missing or unknown type");
}

Space InstructionDecoder::acceptSpace(std::initializer_list<Space> allowed) {
  for (Space space : allowed) {
    if (accept(nameOf(space)))
      return space;
    if (space == Space::Shared && accept("shared::cta")) {
      require(0, 78);
      return space;
    }
    if (space == Space::Param && accept("param::entry")) {
      require(0, 83);
      return space;
    }
  }
  return Space::Generic;
}

Space InstructionDecoder::acceptClusterSpace(
    std::initializer_list<Space> allowed) {
  modifiers.spansCluster = accept("shared::cluster");
  if (modifiers.spansCluster) {
    require(90, 78);
    return Space::Shared;
  }
  Space space = acceptSpace(allowed);
  modifiers.spansCluster = space == Space::Generic;
  return space;
}

std::string_view InstructionDecoder::expectPrefix(std::string_view prefix) {
  for (std::string_view modifier : pendingModifiers)
    if (modifier.starts_with(prefix) && accept(modifier))
      return modifier.substr(prefix.size());
  reject(concat("expected a modifier that starts with .", prefix));
}

std::optional<Rounding> InstructionDecoder::acceptRounding() {
  if (std::optional<unsigned> choice = acceptOneOf({"rn", "rz", "rm", "rp"}))
    return static_cast<Rounding>(*choice);
  return std::nullopt;
}

const OperandSyntax &InstructionDecoder::takeOperand() {
  if (operandsLeft() == 0)
    reject("too few operands");
  return statement.operands[position++];
}

unsigned InstructionDecoder::vectorLength(unsigned ahead) const {
  if (ahead >= operandsLeft())
    return 1;
  const OperandSyntax &syntax = statement.operands[position + ahead];
  return syntax.kind == SyntaxKind::Vector ? syntax.elements.size() : 1;
}

std::span<const OperandSyntax> InstructionDecoder::takeVector(unsigned count) {
  if (vectorLength(0) != count)
    reject(concat("operand ", position + 1, " must have ", count, " elements"));
  const OperandSyntax &syntax = takeOperand();
  if (syntax.kind == SyntaxKind::Vector)
    return syntax.elements;
  return {&syntax, 1};
}

Operand InstructionDecoder::bindRegister(const OperandSyntax &syntax,
                                         unsigned bits, Fit fit) {
  if (syntax.kind != SyntaxKind::Name || syntax.literal.bits != 0 ||
      (syntax.negated && bits != 1))
    reject("expected a register");
  std::optional<Operand> operand =
      names.findRegister(statement.scope, syntax.name);
  if (!operand)
    reject(concat("unknown name ", syntax.name));
  if (fit == Fit::Exact ? operand->bits != bits : operand->bits < bits)
    reject(concat(syntax.name, " has ", operand->bits, " bits where ", bits,
                  " are needed"));
  operand->negated = syntax.negated;
  return *operand;
}

Operand InstructionDecoder::bindDestination(const OperandSyntax &syntax,
                                            unsigned bits, Fit fit) {
  if (syntax.negated || findSpecialRegister(syntax.name) ||
      syntax.name == explicitClusterName)
    reject(concat("cannot write to ", syntax.name));
  Operand operand;
  if (syntax.name != "_")
    operand = bindRegister(syntax, bits, fit);
  else
    operand = bits == 1 ? Operand{sinkPredicate} : names.newRegister(bits);
  operand.isWritten = true;
  return operand;
}

Operand InstructionDecoder::bindSource(const OperandSyntax &syntax,
                                       unsigned bits, Fit fit) {
  if (syntax.kind == SyntaxKind::Literal && bits == 1) {
    Operand predicate;
    predicate.negated = (syntax.literal.bits == 0) != syntax.negated;
    return predicate;
  }
  if (syntax.kind == SyntaxKind::Literal && !syntax.negated)
    return names.constant(syntax.literal.bitsAtWidth(bits), bits);
  if (syntax.kind == SyntaxKind::Name && bits >= 32)
    if (auto symbol = names.findVariable(statement.scope, syntax.name))
      return names.constant(symbol->address + syntax.literal.bits, bits);
  return bindRegister(syntax, bits, fit);
}

void InstructionDecoder::addDestination(unsigned bits, Fit fit) {
  addDestinations(1, bits, fit);
}

void InstructionDecoder::addSource(unsigned bits, Fit fit) {
  addSources(1, bits, fit);
}

void InstructionDecoder::addDestinations(unsigned count, unsigned bits,
                                         Fit fit) {
  for (const OperandSyntax &element : takeVector(count))
    operandPool.push_back(bindDestination(element, bits, fit));
}

void InstructionDecoder::addSources(unsigned count, unsigned bits, Fit fit) {
  for (const OperandSyntax &element : takeVector(count))
    operandPool.push_back(bindSource(element, bits, fit));
}

void InstructionDecoder::addDestinationAndPredicate(unsigned bits) {
  const OperandSyntax &syntax = takeOperand();
  bool isPair = syntax.kind == SyntaxKind::Pair;
  operandPool.push_back(
      bindDestination(isPair ? syntax.elements[0] : syntax, bits, Fit::Exact));
  operandPool.push_back(isPair
                            ? bindDestination(syntax.elements[1], 1, Fit::Exact)
                            : Operand{sinkPredicate});
}

void InstructionDecoder::addAddress(Space space, unsigned coordinates) {
  const OperandSyntax &syntax = takeOperand();
  if (syntax.kind != SyntaxKind::Address)
    reject("expected an address in brackets");
  if (syntax.elements.size() != coordinates)
    reject(concat("the address must have ", coordinates, " coordinates"));
  uint64_t &offset = instruction.addressOffsets[addressCount++];
  offset = syntax.literal.bits;

  if (syntax.name.empty()) {
    addConstant(0, 64);
  } else if (auto symbol = names.findVariable(statement.scope, syntax.name)) {
    if (space != symbol->space && space != Space::Generic)
      reject(concat(syntax.name, " is not in ", nameOf(space), " memory"));
    offset += symbol->address;
    addConstant(space == Space::Generic ? windowOf(symbol->space) : 0, 64);
  } else {
    OperandSyntax base;
    base.name = syntax.name;
    bool needsWide = space == Space::Generic || space == Space::Global;
    operandPool.push_back(
        bindRegister(base, needsWide ? 64 : 32, Fit::AtLeast));
  }
  for (const OperandSyntax &coordinate : syntax.elements)
    operandPool.push_back(bindSource(coordinate, 32, Fit::Exact));
}

void InstructionDecoder::addConstant(uint64_t value, unsigned bits) {
  Operand predicate;
  predicate.negated = value == 0;
  operandPool.push_back(bits == 1 ? predicate : names.constant(value, bits));
}

uint64_t InstructionDecoder::takeInteger() {
  const OperandSyntax &syntax = takeOperand();
  if (syntax.kind != SyntaxKind::Literal ||
      syntax.literal.kind != Literal::Kind::Integer)
    reject(concat("operand ", position, " must be an integer constant"));
  return syntax.literal.bits;
}

void InstructionDecoder::takeLabel() {
  std::string_view name = takeOperand().name;
  std::optional<uint32_t> label = names.findLabel(statement.scope, name);
  if (!label)
    reject(concat("unknown label ", name));
  instruction.target = *label;
}

void InstructionDecoder::takeBranchTable() {
  std::string_view name = takeOperand().name;
  std::optional<uint32_t> table = names.addBranchTable(statement.scope, name);
  if (!table)
    reject(concat(name, " is not a list of known labels"));
  instruction.target = *table;
}

bool InstructionDecoder::nextIsName(std::string_view name) const {
  return operandsLeft() != 0 && statement.operands[position].name == name;
}

bool InstructionDecoder::acceptName(std::string_view name) {
  bool matches = nextIsName(name);
  position += matches;
  return matches;
}

bool InstructionDecoder::nextIsPredicate() {
  if (operandsLeft() == 0)
    return false;
  std::optional<Operand> operand =
      names.findRegister(statement.scope, statement.operands[position].name);
  return operand && operand->kind == Operand::Kind::Predicate;
}

} // namespace tilefuse::sim
