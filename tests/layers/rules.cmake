# Judges #include lines by the section "Layers" of docs/architecture.md. The order of the folders and the libraries of
# each are read from its table, so the page cannot drift from the code.

cmake_path(SET project_root NORMALIZE ${CMAKE_CURRENT_LIST_DIR}/../..)

# Each library by its name in the table, and its headers. The first match counts.
set(library_headers
  "MLIR=^(mlir|mlir-c|llvm/ADT|llvm/Support)/"  # MLIR's interface is made of LLVM's containers and streams
  "LLVM=^(llvm|llvm-c)/"
  "lld=^lld/"
  "protobuf=^(google/protobuf|onnx)/"
  "CUDA=^(cuda|cublas|cudnn|nccl|nvrtc)"
  "HIP=^(hip|miopen|rocblas)/"
  "OpenCL=^(CL/|clblast)"
  "Open MPI=^mpi\\.h$"
  "CLI11=^CLI/"
  "DLPack=^dlpack/"
  "Eigen=^Eigen/"
  "FlatBuffers=^flatbuffers/"
  "fmt=^fmt/"
  "ICU=^unicode/"
  "libexif=^libexif/"
  "libjpeg=^(jerror|jpeglib)\\.h$"
  "libpng=^png\\.h$"
  "libsndfile=^sndfile\\.h$"
  "libsoxr=^soxr\\.h$"
  "libzip=^zip\\.h$"
  "nlohmann-json=^nlohmann/"
  "Oniguruma=^oniguruma\\.h$"
  "pybind11=^pybind11/"
  "utf8proc=^utf8proc\\.h$"
  "xxHash=^xxhash\\.h$"
  "zlib=^zlib\\.h$")
set(system_headers "^([a-z_]+|sys/[a-z_]+\\.h|(cxxabi|dlfcn|fcntl|pthread|sched|stddef|stdint|unistd)\\.h)$")

# The headers that the build writes, by the folder that they belong to.
set(generated_in_runtime "^metadata_generated\\.h$")
set(generated_in_ir "^weft/ir/[a-z]+\\.(h|cpp)\\.inc$")
set(generated_in_codegen "^(build_id\\.h|gpu_[a-z]+\\.(h|cpp)\\.inc)$")
set(generated_in_tools "^page_assets\\.h$")

# What the layers share among themselves. Users include the rest of weft/.
set(internal_headers "^weft/(runtime|ir|passes|codegen)/")
set(libraries_of_users DLPack fmt)
set(helpers_of_stdlib "^weft/runtime/(elements|fail|files|gguf|json|meeting|npy|parallel|suggest)\\.h$")

# Sets `layers`, from the top down, and `libraries_of_<layer>`.
function(read_layers)
  file(READ ${project_root}/docs/architecture.md page)
  string(REGEX MATCH "\n\\| Folder \\| Job \\| Libraries \\|\n(\\|[^\n]*\n)+" table "${page}")
  string(REPLACE ";" "," table "${table}")
  string(REGEX MATCHALL "\n\\| `[a-z_/]+/` [^\n]*" rows "${table}")
  if(NOT rows)
    message(FATAL_ERROR "docs/architecture.md has no table with the columns Folder, Job and Libraries")
  endif()
  foreach(row IN LISTS rows)
    string(REGEX MATCH "`([a-z_/]+)/`.*\\| ([^|]*) \\|$" row "${row}")
    list(APPEND layers ${CMAKE_MATCH_1})
    string(REPLACE ", " ";" libraries "${CMAKE_MATCH_2}")
    set(libraries_of_${CMAKE_MATCH_1} fmt ${libraries} PARENT_SCOPE)
  endforeach()
  return(PROPAGATE layers)
endfunction()

# Sets `owner` to the layer in which a file lies. One that is within another stands above it in the table.
function(find_layer_of path)
  string(REGEX MATCH "^[^/]+" owner ${path})
  foreach(each IN LISTS layers)
    if(path MATCHES "^${each}/")
      set(owner ${each})
      break()
    endif()
  endforeach()
  return(PROPAGATE owner)
endfunction()

# Sets `owner` to the folder whose header `file` gets for `name`, or to nothing if the project has no such header.
function(find_owner root file name)
  foreach(layer IN LISTS layers)
    if((name MATCHES "^weft/" AND NOT name MATCHES "\\.\\." AND EXISTS ${root}/${layer}/include/${name})
       OR (DEFINED generated_in_${layer} AND name MATCHES "${generated_in_${layer}}"))
      set(owner ${layer})
      return(PROPAGATE owner)
    endif()
  endforeach()
  # A target's private include folders lie between its sources and the root.
  set(owner "")
  while(NOT file STREQUAL "")
    cmake_path(GET file PARENT_PATH file)
    cmake_path(SET found NORMALIZE ./${file}/${name})
    if(EXISTS ${root}/${found} AND NOT IS_DIRECTORY ${root}/${found})
      find_layer_of(${found})
      break()
    endif()
  endwhile()
  return(PROPAGATE owner)
endfunction()

function(find_library_of name)
  set(library "")
  foreach(row IN LISTS library_headers)
    string(REGEX MATCH "^([^=]+)=(.+)" row "${row}")
    set(candidate "${CMAKE_MATCH_1}")
    if(name MATCHES "${CMAKE_MATCH_2}")
      set(library "${candidate}")
      break()
    endif()
  endforeach()
  return(PROPAGATE library)
endfunction()

# Sets `fault` to why `file` of `layer` may not include `name`, or to nothing.
function(judge root layer file name)
  set(fault "")
  set(is_for_users FALSE)
  if(file MATCHES "^${layer}/include/(.+)")
    if(NOT CMAKE_MATCH_1 MATCHES "${internal_headers}")
      set(is_for_users TRUE)
    endif()
  endif()

  find_owner(${root} ${file} ${name})
  if(owner)
    list(FIND layers ${layer} own_row)
    list(FIND layers ${owner} owner_row)
    set(is_shared FALSE)
    if(name MATCHES "^weft/" AND NOT name MATCHES "\\.\\.")
      set(is_shared TRUE)
    endif()
    if(owner_row LESS own_row)
      set(fault "${owner}/ is not below ${layer}/")
    elseif(NOT is_shared AND NOT owner STREQUAL layer)
      set(fault "it is private to ${owner}/")
    elseif(is_for_users AND (NOT is_shared OR name MATCHES "${internal_headers}"))
      set(fault "a header for users may not include an internal one")
    elseif(layer STREQUAL "stdlib" AND name MATCHES "${internal_headers}" AND NOT name MATCHES "${helpers_of_stdlib}")
      set(fault "stdlib/ is written against the headers for users")
    endif()
    return(PROPAGATE fault)
  endif()

  find_library_of(${name})
  if(NOT library)
    if(NOT name MATCHES "${system_headers}")
      set(fault "tests/layers/rules.cmake does not know whose header it is")
    endif()
  elseif(NOT library IN_LIST libraries_of_${layer})
    set(fault "${layer}/ may not use ${library}")
  elseif(is_for_users AND NOT library IN_LIST libraries_of_users)
    set(fault "a header for users may not use ${library}")
  endif()
  return(PROPAGATE fault)
endfunction()

# Sets `violations` to a line for each in the tree at `root`, and `judged` to the number of its #include lines.
function(find_violations root)
  read_layers()
  set(violations "")
  set(judged 0)

  file(GLOB with_headers RELATIVE ${root} ${root}/*/include/weft)
  list(TRANSFORM with_headers REPLACE "/.*" "")
  list(REMOVE_ITEM with_headers ${layers})
  foreach(folder IN LISTS with_headers)
    list(APPEND violations "${folder}/: the table has no row for it")
  endforeach()

  set(directive "^[ \t]*#[ \t]*include[ \t]*[<\"]([^>\"]+)[>\"]")
  foreach(layer IN LISTS layers)
    file(GLOB_RECURSE files RELATIVE ${root} ${root}/${layer}/*)
    list(FILTER files INCLUDE REGEX "\\.(c|cpp|h|inc|in)$")
    if(NOT files)
      list(APPEND violations "${layer}/: it has a row in the table, but no sources")
    endif()
    foreach(file IN LISTS files)
      find_layer_of(${file})
      if(NOT owner STREQUAL layer)
        continue()
      endif()
      file(STRINGS ${root}/${file} lines REGEX "${directive}" ENCODING UTF-8)
      # What follows a name may hold the semicolons and brackets that CMake's lists are made of.
      string(REGEX MATCHALL "include[ \t]*[<\"][^>\"]+" names "${lines}")
      list(TRANSFORM names REPLACE ".*[<\"]" "")
      foreach(name IN LISTS names)
        judge(${root} ${layer} ${file} ${name})
        math(EXPR judged "${judged} + 1")
        if(fault)
          list(APPEND violations "${file}: ${name}: ${fault}")
        endif()
      endforeach()
    endforeach()
  endforeach()
  return(PROPAGATE violations judged)
endfunction()
