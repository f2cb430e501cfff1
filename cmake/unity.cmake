# Compiles each folder of a target as one file. Most of a source's time goes on Eigen, CLI11 and
# GoogleTest, so this halves the time of a clean build.
# What is left is mostly the instantiation of Eigen's templates, before any optimising. Clang, a
# precompiled header and one file for the whole library do not shorten that.
function(unite_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${CUELBO_UNITY} UNITY_BUILD_MODE GROUP)
  foreach(source ${ARGN})
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()
