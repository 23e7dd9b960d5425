tilefuse_library(TilefuseIndex PCH core
  SOURCES Bounds.cpp Expr.cpp Formula.cpp IndexMap.cpp Simplify.cpp Syntax.cpp
  LINKS MLIRIR)
