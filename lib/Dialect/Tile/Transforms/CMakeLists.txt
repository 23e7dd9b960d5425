tilefuse_library(TilefuseTileTransforms PCH lowering
  SOURCES
    AllocateShared.cpp AssignLayouts.cpp PipelineLoops.cpp PlaceBarriers.cpp
    SpecializeWarps.cpp Swizzles.cpp
  LINKS TilefuseTile MLIRArithDialect MLIRPass MLIRSCFDialect)
