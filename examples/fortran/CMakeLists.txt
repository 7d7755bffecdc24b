# FC=gradalog-fortran cmake -S . -B build && cmake --build build && build/sensitivities
cmake_minimum_required(VERSION 3.24)
project(conduction Fortran)

set(CMAKE_Fortran_MODULE_DIRECTORY ${PROJECT_BINARY_DIR}/modules)
add_library(conduction STATIC materials.f90 rods.F90)
target_compile_definitions(conduction PRIVATE CELLS=8)
add_executable(sensitivities main.f90)
target_link_libraries(sensitivities conduction)
