# A sanitizer changes nothing that this looks at.
if(NOT SMD_SANITIZE)
  add_test(NAME structure
           COMMAND /usr/bin/env python3 ${CMAKE_CURRENT_SOURCE_DIR}/check.py ${PROJECT_BINARY_DIR})
endif()
