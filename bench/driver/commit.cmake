# Runs at every build, and touches OUTPUT only when the commit of SOURCE has changed. `commit` may be given.
if(NOT commit AND EXISTS "${SOURCE}/.git")
  execute_process(COMMAND git describe --always --dirty --abbrev=12 --exclude=* WORKING_DIRECTORY "${SOURCE}"
    OUTPUT_VARIABLE commit OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()
if(NOT commit)
  set(commit unknown)
endif()
file(CONFIGURE OUTPUT "${OUTPUT}" CONTENT
  "#include \"bench/driver/commit.h\"\nconst char* fusebench::driver::source_commit() { return \"${commit}\"; }\n")
