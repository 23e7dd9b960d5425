tilefuse_library(TilefuseGraph PCH core
  SOURCES
    Aliases.cpp Dialect.cpp Fold.cpp Limits.cpp NumberFormats.cpp Ops.cpp
    Semantics.cpp Verify.cpp
  LINKS TilefuseIndex MLIRFuncDialect MLIRInferTypeOpInterface MLIRSideEffectInterfaces)
