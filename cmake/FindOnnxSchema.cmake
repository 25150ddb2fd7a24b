# ONNX's schema, and the protobuf that compiles it. ONNX's own library is not used: it brings the full protobuf, whose
# descriptors cost every process milliseconds to load.
include(FindPackageHandleStandardArgs)

# Newer releases need Abseil, which only their own configuration file knows.
find_package(Protobuf CONFIG QUIET)
if(NOT Protobuf_FOUND)
    find_package(Protobuf MODULE QUIET)
endif()
if(TARGET protobuf::libprotobuf-lite AND TARGET protobuf::protoc)
    set(OnnxSchema_PROTOBUF ON)
endif()

# Debian has it among the headers, and conda-forge in the Python package.
file(GLOB python_folders $ENV{CONDA_PREFIX}/lib/python3*/site-packages)
find_file(OnnxSchema_FILE onnx/onnx.proto HINTS ${python_folders})
find_package_handle_standard_args(OnnxSchema REQUIRED_VARS OnnxSchema_FILE OnnxSchema_PROTOBUF)

# Compiles the schema into `target`, for protobuf's lite runtime. It gets a namespace of its own, so that a program may
# link ONNX as well.
function(lamina_add_onnx_schema target)
    set(folder ${CMAKE_CURRENT_BINARY_DIR}/onnx_schema)
    file(READ ${OnnxSchema_FILE} schema)
    string(REPLACE "package onnx;" "package lamina.onnx.schema;" schema "${schema}")
    file(WRITE ${folder}/draft/lamina_onnx.proto "${schema}")

    # Done now, because a build step would make all the target's sources wait for the targets that it uses.
    get_target_property(protoc protobuf::protoc LOCATION)
    execute_process(COMMAND ${protoc} --cpp_out=lite:. lamina_onnx.proto
                    WORKING_DIRECTORY ${folder}/draft COMMAND_ERROR_IS_FATAL ANY)
    foreach(name lamina_onnx.pb.cc lamina_onnx.pb.h)
        file(COPY_FILE ${folder}/draft/${name} ${folder}/${name} ONLY_IF_DIFFERENT)
    endforeach()
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${OnnxSchema_FILE} ${protoc})

    target_sources(${target} PRIVATE ${folder}/lamina_onnx.pb.cc)
    set_source_files_properties(${folder}/lamina_onnx.pb.cc PROPERTIES COMPILE_OPTIONS "-w;-O1")
    target_include_directories(${target} SYSTEM PRIVATE ${folder})
endfunction()
