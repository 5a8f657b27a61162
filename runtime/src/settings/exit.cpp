// Nothing in the shared library is destroyed at exit, for the host may still be using it then: from
// a static object's destructor, or on a thread that it has not joined. weft's own state is leaked
// where it is defined. LLVM's cannot be, so the linker is told to send here every request from
// inside the library to register a destructor. The host's requests are unaffected.

// NOLINTNEXTLINE(readability-identifier-naming): the name that --wrap=__cxa_atexit calls
extern "C" int __wrap___cxa_atexit(void (* /*destructor*/)(void*), void* /*object*/,
                                   void* /*library*/) {
  return 0;
}
