// Stand-ins for libcublas and, with -DLT, libcublasLt. Like the real ones they share a private structure, which
// differs from one RELEASE to the next. The real ones cannot make a handle without a GPU.
struct Selector {
  long count;
};

struct Context {
  long added_in_later_releases[RELEASE];
  Selector* selector;
  long spare[8];
};

extern "C" int free_gemm_select(Context* context);

#ifdef LT
[[gnu::noipa]] static long drain(Selector* selector) { return selector->count; }

int free_gemm_select(Context* context) {
  const long count = drain(context->selector);
  delete context->selector;
  return static_cast<int>(count);
}
#else
extern "C" int cublasCreate_v2(Context** handle) {
  *handle = new Context{};
  (*handle)->selector = new Selector{};
  return 0;
}

extern "C" int cublasDestroy_v2(Context* handle) {
  const int status = free_gemm_select(handle);
  delete handle;
  return status;
}
#endif
