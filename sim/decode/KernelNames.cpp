// Name look-up through nested scopes, and the layout of a kernel's variables.

#include "decode/KernelNames.h"

#include "decode/SpecialRegisters.h"
#include "machine/memory/Memory.h"

#include <algorithm>
#include <charconv>

namespace tilefuse::sim {

static bool mentions(const KernelSyntax &syntax, std::string_view name) {
  for (const Statement &statement : syntax.statements)
    for (const OperandSyntax &operand : statement.operands)
      if (operand.name == name)
        return true;
  return false;
}

static const Variable *findIn(const std::vector<Variable> &variables,
                              std::string_view name) {
  auto found = std::ranges::find(variables, name, &Variable::name);
  return found == variables.end() ? nullptr : &*found;
}

/// Finds `%r12` under its own name, or as one of `%r<N>` or `%r1<N>`.
static std::optional<Type> findDeclaredType(const Scope &scope,
                                            std::string_view name) {
  auto found = scope.registers.find(name);
  if (found != scope.registers.end() && !found->second.count)
    return found->second.type;
  for (size_t split = name.find_last_not_of("0123456789") + 1;
       split < name.size(); ++split) {
    found = scope.registers.find(name.substr(0, split));
    if (found == scope.registers.end())
      continue;
    uint64_t number = UINT64_MAX;
    std::from_chars(&name[split], std::to_address(name.end()), number);
    if (number < found->second.count.value_or(0))
      return found->second.type;
  }
  return std::nullopt;
}

KernelNames::KernelNames(const ModuleSyntax &module, const KernelSyntax &syntax,
                         VariableAddresses moduleAddresses, Kernel &kernel)
    : module(module), syntax(syntax), kernel(kernel),
      addresses(std::move(moduleAddresses)), registers(syntax.scopes.size()) {
  layOutVariables();
}

void KernelNames::place(const Variable &variable, uint64_t firstAddress,
                        uint64_t &bytes) {
  uint64_t address = alignUp(firstAddress + bytes, variable.alignment);
  addresses[&variable] = address;
  bytes = address - firstAddress + (variable.isExtern ? 0 : variable.size);
}

void KernelNames::layOutVariables() {
  for (const Variable &parameter : syntax.parameters) {
    place(parameter, 0, kernel.parameterBytes);
    kernel.parameters.push_back({addresses[&parameter], parameter.size});
  }

  std::vector<const Variable *> used;
  for (const Variable &variable : module.variables)
    if (!addresses.contains(&variable) && mentions(syntax, variable.name))
      used.push_back(&variable);
  for (const Scope &scope : syntax.scopes)
    for (const Variable &variable : scope.variables)
      used.push_back(&variable);

  for (const Variable *variable : used) {
    if (variable->space == Space::Local)
      place(*variable, 0, kernel.localBytes);
    else if (!variable->isExtern)
      place(*variable, firstSharedAddress, kernel.staticSharedBytes);
  }
  // All .extern arrays start at one address, which must suit each of them.
  for (const Variable *variable : used)
    if (variable->isExtern)
      place(*variable, firstSharedAddress, kernel.staticSharedBytes);
  for (const Variable *variable : used)
    if (variable->isExtern)
      addresses[variable] = firstSharedAddress + kernel.staticSharedBytes;
}

std::optional<Operand> KernelNames::findRegister(unsigned scope,
                                                 std::string_view name) {
  for (;; scope = syntax.scopes[scope].parent) {
    if (auto known = registers[scope].find(name);
        known != registers[scope].end())
      return known->second;
    if (std::optional<Type> type = findDeclaredType(syntax.scopes[scope], name))
      return registers[scope][name] = *type == Type::Pred
                                          ? Operand{kernel.predicateCount++}
                                          : newRegister(bitWidth(*type));
    if (scope == 0)
      return findSpecial(name);
  }
}

std::optional<Operand> KernelNames::findSpecial(std::string_view name) {
  if (auto known = specials.find(name); known != specials.end())
    return known->second;
  bool isAboutClusters = name.find("cluster") != std::string_view::npos;
  if (isAboutClusters && module.target.sm < 90)
    return std::nullopt;
  if (name == explicitClusterName)
    return Operand{explicitClusterPredicate};
  SpecialRegisterValue value = findSpecialRegister(name);
  if (!value)
    return std::nullopt;
  Operand operand = newRegister(32);
  kernel.specialRegisters.push_back({value, operand.index});
  return specials[name] = operand;
}

std::optional<Symbol> KernelNames::findVariable(unsigned scope,
                                                std::string_view name) const {
  const Variable *variable = findIn(syntax.scopes[scope].variables, name);
  if (!variable && scope != 0)
    return findVariable(syntax.scopes[scope].parent, name);
  if (!variable)
    variable = findIn(syntax.parameters, name);
  if (!variable)
    variable = findIn(module.variables, name);
  auto placed = addresses.find(variable);
  if (placed == addresses.end())
    return std::nullopt;
  return Symbol{placed->first->space, placed->second};
}

std::optional<uint32_t> KernelNames::findLabel(unsigned scope,
                                               std::string_view name) const {
  for (;; scope = syntax.scopes[scope].parent) {
    const auto &labels = syntax.scopes[scope].labels;
    if (auto found = labels.find(name); found != labels.end())
      return found->second;
    if (scope == 0)
      return std::nullopt;
  }
}

std::optional<uint32_t> KernelNames::addBranchTable(unsigned scope,
                                                    std::string_view name) {
  while (!syntax.scopes[scope].branchTargets.contains(name)) {
    if (scope == 0)
      return std::nullopt;
    scope = syntax.scopes[scope].parent;
  }
  std::vector<uint32_t> &table = kernel.branchTables.emplace_back();
  for (std::string_view label : syntax.scopes[scope].branchTargets.at(name)) {
    std::optional<uint32_t> target = findLabel(scope, label);
    if (!target)
      return std::nullopt;
    table.push_back(*target);
  }
  return kernel.branchTables.size() - 1;
}

Operand KernelNames::newRegister(unsigned bits) {
  return {nextRegister++, Operand::Kind::Register, static_cast<uint8_t>(bits)};
}

Operand KernelNames::constant(uint64_t value, unsigned bits) {
  bool isWide = bits == 64;
  auto [entry, isNew] =
      constantRows[isWide].emplace(value, kernel.constants.size());
  if (isNew) {
    Row row{};
    for (unsigned word = 0; word < warpSize; ++word)
      row.words[word] = isWide && word % 2 == 1 ? value >> 32 : value;
    kernel.constants.insert(kernel.constants.end(), isWide ? 2 : 1, row);
  }
  return {entry->second, Operand::Kind::Constant, static_cast<uint8_t>(bits)};
}

} // namespace tilefuse::sim
