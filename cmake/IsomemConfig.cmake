# Defines isomem::isomem and isomem::isomem-run.
include(CMakeFindDependencyMacro)
find_dependency(CUDAToolkit)
include(${CMAKE_CURRENT_LIST_DIR}/IsomemTargets.cmake)
