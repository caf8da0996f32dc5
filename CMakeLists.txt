cmake_minimum_required(VERSION 3.18)
project(smd VERSION 0.1.0 LANGUAGES C)

option(SMD_WERROR "Treat warnings as errors" OFF)
option(SMD_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(SMD_TESTS "Build the tests and their tools" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

include(GNUInstallDirs)
include(cmake/compiler.cmake)
include(cmake/dependencies.cmake)
include(cmake/libraries.cmake)

file(GLOB logic_folders CONFIGURE_DEPENDS LIST_DIRECTORIES true RELATIVE ${PROJECT_SOURCE_DIR} smd/*)
list(FILTER logic_folders EXCLUDE REGEX "^smd/io$|[.]")

smd_proto_library()
smd_embed(smd/features/page/files page_files.inc)
smd_library(base FOLDERS base USES PkgConfig::XXHASH)
smd_library(store FOLDERS store USES base PkgConfig::LMDB)
smd_library(logic FOLDERS replica ${logic_folders}
            USES base proto PkgConfig::IBMAD PkgConfig::JANSSON PkgConfig::SODIUM Threads::Threads)
smd_library(io FOLDERS smd/io
            USES logic store PkgConfig::IBUMAD PkgConfig::ZMQ PkgConfig::SYSTEMD PkgConfig::MICROHTTPD
                 PkgConfig::GNUTLS)

# base reads the clocks, and logs to stderr until the daemon gives it a sink. Of those, the logic
# may use only the log, and the slices by which it pauses its work.
smd_forbid_io(base ALSO "clock_gettime|mallopt|stderr")
smd_forbid_io(logic USES base proto)

add_subdirectory(smd)
add_subdirectory(cli)
add_subdirectory(packaging)

if(SMD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
