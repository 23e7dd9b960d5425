//===- NVPTX.cpp - LLVM's back end ----------------------------------------===//

#include "tilefuse/Target/NVPTX.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/Threading.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/OptBisect.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/Transforms/InstCombine/InstCombine.h"
#include "llvm/Transforms/Scalar/EarlyCSE.h"
#include "llvm/Transforms/Scalar/LoopRotation.h"
#include "llvm/Transforms/Scalar/SimplifyCFG.h"
#include "llvm/Transforms/Utils/Mem2Reg.h"

using namespace mlir;
using namespace tilefuse;

void tilefuse::registerTranslations(DialectRegistry &registry) {
  registerBuiltinDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
  registerNVVMDialectTranslation(registry);
}

static const llvm::Target &getTarget(const llvm::Triple &triple) {
  static const llvm::Target *target = [&] {
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
    // LLVM 22 offers 32-bit shared pointers only through this global option.
    llvm::cl::getRegisteredOptions()["nvptx-short-ptr"]->addOccurrence(0, "",
                                                                       "true");
    std::string error;
    return llvm::TargetRegistry::lookupTarget(triple, error);
  }();
  return *target;
}

static std::unique_ptr<llvm::TargetMachine>
createMachine(const Device &device) {
  llvm::Triple triple("nvptx64-nvidia-cuda");
  llvm::TargetOptions options;
  // Only ops that allow it may fuse into a multiply-add.
  options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
  return std::unique_ptr<llvm::TargetMachine>(
      getTarget(triple).createTargetMachine(
          triple, device.target, "+ptx" + std::to_string(device.ptxVersion),
          options, std::nullopt, std::nullopt, llvm::CodeGenOptLevel::Less));
}

namespace {
/// Leaves out passes of LLVM 22's back end. It asks for a function pass by its
/// flag, and for a loop pass by its title.
struct PassGate : llvm::OptPassGate {
  /// Two passes take quadratic time in a function's integer arithmetic.
  void findLongFunctions(llvm::Module &module) {
    constexpr int64_t mostArithmetic = 256;
    auto isArithmetic = [](const llvm::Instruction &instruction) {
      return llvm::is_contained({llvm::Instruction::Add, llvm::Instruction::Mul,
                                 llvm::Instruction::Shl},
                                instruction.getOpcode());
    };
    for (llvm::Function &function : module)
      if (llvm::count_if(llvm::instructions(function), isArithmetic) >
          mostArithmetic)
        longFunctions.insert(("function (" + function.getName() + ")").str());
  }

  bool isEnabled() const override { return true; }
  bool shouldRunPass(StringRef name, StringRef subject) const override {
    if (name == "slsr" || name == "nary-reassociate")
      return !longFunctions.contains(subject);
    // Loops' addresses are already in their best form.
    return name != "Loop Strength Reduction";
  }

  llvm::StringSet<> longFunctions;
};
} // namespace

/// Kernels arrive unrolled and with their invariants hoisted, and the driver's
/// assembler optimises again. So a few local passes do what -O3 would.
static void optimize(llvm::Module &module, llvm::TargetMachine &machine) {
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager components;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&machine);
  builder.registerModuleAnalyses(modules);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);

  llvm::FunctionPassManager passes;
  passes.addPass(llvm::PromotePass());
  passes.addPass(llvm::EarlyCSEPass());
  passes.addPass(llvm::createFunctionToLoopPassAdaptor(llvm::LoopRotatePass()));
  passes.addPass(llvm::InstCombinePass());
  passes.addPass(llvm::SimplifyCFGPass());
  for (llvm::Function &function : module)
    if (!function.isDeclaration())
      passes.run(function, functions);
}

/// Without a handler LLVM prints its diagnostics, and exits on an error.
static void keepFirstError(const llvm::DiagnosticInfo *info, void *message) {
  std::string &text = *static_cast<std::string *>(message);
  if (info->getSeverity() != llvm::DS_Error || !text.empty())
    return;
  llvm::raw_string_ostream os(text);
  llvm::DiagnosticPrinterRawOStream printer(os);
  info->print(printer);
}

static FailureOr<std::string> translate(ModuleOp kernels, const Device &device,
                                        Assembly assembly) {
  PassGate gate;
  std::string error;
  llvm::LLVMContext context;
  context.setDiagnosticHandlerCallBack(keepFirstError, &error);
  context.setOptPassGate(gate);
  std::unique_ptr<llvm::Module> translated =
      translateModuleToLLVMIR(kernels, context, "tilefuse");
  if (!translated)
    return failure();

  std::unique_ptr<llvm::TargetMachine> machine = createMachine(device);
  translated->setTargetTriple(machine->getTargetTriple());
  translated->setDataLayout(machine->createDataLayout());
  optimize(*translated, *machine);

  SmallString<0> text;
  llvm::raw_svector_ostream os(text);
  if (assembly == Assembly::LLVM) {
    translated->print(os, nullptr);
    return text.str().str();
  }
  gate.findLongFunctions(*translated);
  llvm::legacy::PassManager passes;
  if (machine->addPassesToEmitFile(passes, os, nullptr,
                                   llvm::CodeGenFileType::AssemblyFile))
    return kernels.emitError("LLVM cannot emit PTX for ") << device.target;
  passes.run(*translated);
  if (!error.empty())
    return kernels.emitError("LLVM cannot compile a kernel: ") << error;
  return text.str().str();
}

/// Some 8-bit products are newer than their targets. Only a module that has one
/// asks for the later driver.
static void raiseVersion(std::string &ptx) {
  constexpr StringLiteral directive = "\n.version ";
  auto needsLater = [](StringRef line) {
    line = line.ltrim();
    if (line.starts_with("wgmma.mma_async"))
      return line.contains(".u8.s8") || line.contains(".s8.u8");
    return line.starts_with("mma.sync") &&
           (line.contains(".e4m3") || line.contains(".e5m2"));
  };
  if (llvm::any_of(llvm::split(ptx, '\n'), needsLater))
    ptx.replace(ptx.find(directive) + directive.size(), 3, "8.4");
}

/// Joins modules that have one header, and share their declarations.
static std::string joinPTX(ArrayRef<std::string> parts) {
  constexpr StringLiteral headerEnd = ".address_size 64\n";
  std::string joined = StringRef(parts.front()).split(headerEnd).first.str();
  joined += headerEnd;
  llvm::StringSet<> declared;
  for (StringRef part : parts)
    for (StringRef line : llvm::split(part.split(headerEnd).second, '\n'))
      if (!line.starts_with(".extern") || declared.insert(line).second)
        joined.append(line).push_back('\n');
  return joined;
}

FailureOr<std::string> tilefuse::translateKernels(ModuleOp module,
                                                  const Device &device,
                                                  Assembly assembly) {
  // The translation takes modules of LLVM ops alone; lend the kernels to them.
  // For PTX each has its own, so the text does not depend on the threads.
  auto kernels = llvm::to_vector(module.getOps<LLVM::LLVMFuncOp>());
  size_t count = assembly == Assembly::PTX ? kernels.size() : 1;
  std::vector<OwningOpRef<ModuleOp>> parts(std::max<size_t>(count, 1));
  for (OwningOpRef<ModuleOp> &part : parts) {
    part = ModuleOp::create(module.getLoc());
    for (LLVM::GlobalOp global : module.getOps<LLVM::GlobalOp>())
      part->push_back(global.clone());
  }
  for (auto [number, kernel] : llvm::enumerate(kernels)) {
    Block *body = parts[number % parts.size()]->getBody();
    kernel->moveBefore(body, body->end());
  }

  std::vector<std::string> texts(parts.size());
  LogicalResult result = failableParallelForEachN(
      module.getContext(), 0, parts.size(), [&](size_t number) {
        FailureOr<std::string> text =
            translate(*parts[number], device, assembly);
        texts[number] = text.value_or("");
        return LogicalResult(text);
      });
  for (LLVM::LLVMFuncOp kernel : llvm::reverse(kernels))
    kernel->moveBefore(module.getBody(), module.getBody()->begin());
  if (failed(result))
    return failure();
  std::string text = texts.size() == 1 ? texts.front() : joinPTX(texts);
  if (assembly == Assembly::PTX)
    raiseVersion(text);
  return text;
}
