tilefuse_library(TilefuseTileFusions PCH lowering
  SOURCES
    ByteCasts.cpp
    Epilogue.cpp
    FormulaEmitter.cpp
    Grid.cpp
    KernelBuilder.cpp
    KernelLibrary.cpp
    PartialSums.cpp
    PointwiseOps.cpp
    TileFusions.cpp
    Tiler.cpp
    MainLoops/Attention.cpp
    MainLoops/ChainedMatmul.cpp
    MainLoops/Contraction.cpp
    MainLoops/KeyTiles.cpp
    MainLoops/OnlineSoftmax.cpp
    MainLoops/OperandQueue.cpp
    MainLoops/Operands.cpp
    MainLoops/Reduction.cpp
  LINKS
    TilefuseGraphAnalysis TilefusePlan MLIRArithDialect MLIRMathDialect MLIRPass
    MLIRSCFDialect)
