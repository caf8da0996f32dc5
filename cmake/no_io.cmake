# Fails if a static library refers to anything that could do I/O or read a clock.
#
#   cmake -DNM=nm -DLIBRARY=FILE [-DUSES=FILE;...] [-DALSO=REGEX] -P no_io.cmake
#
# LIBRARY may refer to what it or USES define, to what is listed here, and to what matches ALSO.
cmake_minimum_required(VERSION 3.18)

set(allowed
    # Memory, text and numbers.
    "(m|c|re)alloc" reallocarray free madvise "mem.*" bcmp "str.*" "stpn?cpy" "v?(s|sn|as)printf"
    sscanf "to(low|upp)er" "is[a-z]+" "qsort(_r)?" bsearch "l*abs" basename fnmatch "inet_(ntop|pton)"
    getopt_long_only "opt(arg|ind|opt)" "t(search|find|destroy)"
    # Streams are in memory, or the caller's: nothing else that opens or names one is listed.
    open_memstream "v?fprintf" "(f?putc|fputs|fwrite)(_unlocked)?" fflush ferror fclose
    # For a broken invariant, or want of memory.
    abort exit
    # Routing shares its work among threads, and joins them; tables of keys are made once.
    "pthread_(create|join|once)" sysconf
    # Libraries, as far as they only encode and hash.
    "XXH.*" "protobuf_c_.*" mad_encode "json_.*"
    crypto_hash_sha256 "sodium_(memcmp|bin2hex|hex2bin|base642bin)"
    # Reserved names are the compiler's and the linker's.
    "[_.].*"
    ${ALSO})
set(forbidden clock_now "json_(dump|load)(f|fd|_file)")

function(list_symbols result option)
  execute_process(COMMAND ${NM} -P -g ${option} ${ARGN} OUTPUT_VARIABLE text ERROR_QUIET
                  RESULT_VARIABLE failure)
  if(failure)
    message(FATAL_ERROR "${NM} cannot read ${ARGN}")
  endif()
  string(REGEX MATCHALL "\n[^ \n]+ " names "${text}")
  list(TRANSFORM names STRIP)
  list(REMOVE_DUPLICATES names)
  set(${result} ${names} PARENT_SCOPE)
endfunction()

list_symbols(wanted --undefined-only ${LIBRARY})
list_symbols(own --defined-only ${LIBRARY})
list_symbols(defined --defined-only ${LIBRARY} ${USES})
list(JOIN forbidden | forbidden)
list(FILTER defined EXCLUDE REGEX "^(${forbidden})$")
list(REMOVE_ITEM wanted ${own} ${defined})

foreach(symbol ${wanted})
  # glibc has other names for fortified calls, newer standards and 64-bit times.
  set(name ${symbol})
  if(NOT symbol MATCHES "^__[a-z]*san" AND symbol MATCHES "^__(isoc[0-9]+_(.+)|(.+)(_chk|_2|64))$")
    set(name ${CMAKE_MATCH_2}${CMAKE_MATCH_3})
  endif()
  set(unlisted ${name})
  foreach(pattern ${allowed})
    list(FILTER unlisted EXCLUDE REGEX "^(${pattern})$")
  endforeach()
  if(unlisted OR name MATCHES "^(${forbidden})$")
    list(APPEND breaches ${symbol})
  endif()
endforeach()

if(breaches)
  list(SORT breaches)
  list(JOIN breaches " " breaches)
  message(FATAL_ERROR "${LIBRARY} must do no I/O, but refers to:\n ${breaches}\n"
                      "Move the call to smd/io. If it only computes, list it in cmake/no_io.cmake.")
endif()
