# CC=gradalog-cc CXX=gradalog-c++ cmake -S . -B build && cmake --build build && build/spring
cmake_minimum_required(VERSION 3.16)
project(spring C CXX)

add_library(energy STATIC energy.c)
add_executable(spring main.cpp)
target_link_libraries(spring PRIVATE energy)
