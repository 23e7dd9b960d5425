tilefuse_library(TilefusePipeline PCH lowering
  SOURCES Pipeline.cpp
  LINKS
    TilefuseDistributeTiles TilefuseExpandMath TilefuseGraphTransforms
    TilefuseLowerToLLVM TilefusePlanTransforms TilefuseTileFusions
    TilefuseTileTransforms)

tilefuse_library(TilefuseCompiler PCH core
  SOURCES
    ArtifactWriter.cpp
    Compiler.cpp
    Explain/BlockCounter.cpp
    Explain/Explain.cpp
    Explain/Provenance.cpp
    Explain/RangeEvaluator.cpp
    Explain/RegionWork.cpp
    Explain/Roofline.cpp
    GraphText.cpp
    GraphTextGuard.cpp
    ModelLoad.cpp
    ModelState.cpp
    TunableKernel.cpp
  LINKS TilefuseImport TilefusePipeline TilefuseReference tilefuse-schema MLIRParser)
