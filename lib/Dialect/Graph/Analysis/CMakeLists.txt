tilefuse_library(TilefuseGraphAnalysis PCH core
  SOURCES
    Boxes.cpp Extremes.cpp FormulaBuilder.cpp Indexing.cpp MergeReader.cpp
    Region.cpp RegionAnalyzer.cpp Repeats.cpp Schedule.cpp ScoreChain.cpp
    Storage.cpp Workspace.cpp
  LINKS TilefuseGraph)
