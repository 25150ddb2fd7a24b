# A user's project, which check.sh builds outside the repository.
cmake_minimum_required(VERSION 3.22)
project(Consumer LANGUAGES CXX)

if(REPOSITORY)
    include(FetchContent)
    FetchContent_Declare(Lamina GIT_REPOSITORY ${REPOSITORY} GIT_TAG main)
    FetchContent_MakeAvailable(Lamina)
else()
    find_package(Lamina 0.1 REQUIRED COMPONENTS PICTURES)
endif()

add_executable(consumer consumer.cpp)
target_link_libraries(consumer PRIVATE Lamina::lamina)
