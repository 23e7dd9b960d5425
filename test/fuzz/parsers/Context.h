//===- Context.h - An MLIR context for many inputs --------------*- C++ -*-===//

#ifndef TILEFUSE_TEST_FUZZ_PARSERS_CONTEXT_H
#define TILEFUSE_TEST_FUZZ_PARSERS_CONTEXT_H

#include "tilefuse/Dialect/Graph/IR/Graph.h"

namespace tilefuse::fuzz {

/// A context is slow to make and never frees an attribute, so each serves a
/// run of inputs. It formats each diagnostic, and drops it.
inline mlir::MLIRContext &getContext() {
  constexpr unsigned inputsPerContext = 256;
  static std::unique_ptr<mlir::MLIRContext> context;
  static unsigned uses = 0;
  if (uses++ % inputsPerContext == 0) {
    context = std::make_unique<mlir::MLIRContext>(
        mlir::MLIRContext::Threading::DISABLED);
    context->loadDialect<graph::GraphDialect, mlir::func::FuncDialect>();
    context->printOpOnDiagnostic(false);
    context->getDiagEngine().registerHandler(
        [](mlir::Diagnostic &diagnostic) { diagnostic.str(); });
  }
  return *context;
}

} // namespace tilefuse::fuzz

#endif // TILEFUSE_TEST_FUZZ_PARSERS_CONTEXT_H
