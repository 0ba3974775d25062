foreach(reader text snapshot)
  add_executable(fuzz-${reader} ${reader}.cpp)
  target_link_libraries(fuzz-${reader} PRIVATE tool -fsanitize=fuzzer)
endforeach()
