#include "recorder/frameworks/cupy.hpp"

#include "recorder/base.hpp"
#include "recorder/fence/slots.hpp"
#include "recorder/python/api.hpp"
#include "recorder/record/driver.hpp"
#include "recorder/record/tensors.hpp"

namespace cuda_why::recorder {
namespace {

// Of tp_alloc and tp_free in a PyTypeObject, from the end of its header.
constexpr uint64_t kAllocateSlot = 288;
constexpr uint64_t kFreeSlot = 304;

struct AttributeNames {
  PyObject* address;
  PyObject* size;
  PyObject* device;
};

constinit std::atomic<bool> awaits_types =
    false;  // CuPy's module has been loaded, and its types have not been seen yet.
constinit std::atomic<bool> is_call_pending = false;
constinit std::atomic<bool> is_pool_off = false;
constinit AttributeNames names{};
constinit thread_local PyObject* newest_memory = nullptr;  // It has not been filled in and read yet.

uint64_t number_in(PyObject* memory, PyObject* name) {
  const Reference value(PyObject_GetAttr(memory, name));
  const long number = value ? PyLong_AsLong(value.get()) : 0;
  PyErr_Clear();
  return number > 0 ? number : 0;
}

Reference module_named(const char* name) {
  PyObject* modules = PySys_GetObject("modules");
  return Reference::borrowing(modules != nullptr ? PyDict_GetItemString(modules, name) : nullptr);
}

// Without a pool CuPy calls cudaMalloc for each array, with its exact size. The import puts its pool to use a few
// statements after making it, so this asks to be called again until it has.
int turn_default_pool_off(void* /*unused*/) {
  static constinit int attempts_left = 1000;
  if (fence::lacks_what_it_needs()) return 0;
  const Reference cupy = module_named("cupy");
  const Reference cuda = cupy["cuda"];
  const Reference pool = cupy["_default_memory_pool"];
  const Reference allocator(pool && cuda ? PyObject_CallMethod(cuda.get(), "get_allocator", nullptr) : nullptr);
  if (!pool || allocator["__self__"].get() != pool.get()) {
    if (--attempts_left > 0) Py_AddPendingCall(turn_default_pool_off, nullptr);
    return 0;
  }
  is_pool_off = true;
  const Reference none(PyObject_CallMethod(cuda.get(), "set_allocator", "(s)", nullptr));
  return 0;
}

PyObject* allocate_pool(PyObject* type, long items) {
  static constinit bool is_first = true;
  if (std::exchange(is_first, false)) Py_AddPendingCall(turn_default_pool_off, nullptr);
  return PyType_GenericAlloc(type, items);
}

PyObject* allocate_memory(PyObject* type, long items) { return newest_memory = PyType_GenericAlloc(type, items); }

PyObject* allocate_pointer(PyObject* type, long items) {
  PyObject* memory = std::exchange(newest_memory, nullptr);
  if (memory != nullptr && !has_withdrawn() && PyErr_Occurred() == nullptr) {
    const TensorRequest request{.pool = Pool::cupy,
                                .device = static_cast<int>(number_in(memory, names.device)),
                                .size = number_in(memory, names.size)};
    if (request.size != 0) note_tensor(request, number_in(memory, names.address), reinterpret_cast<uint64_t>(memory));
  }
  return PyType_GenericAlloc(type, items);
}

void free_memory(void* memory) {
  if (memory == newest_memory) newest_memory = nullptr;
  if (!has_withdrawn()) note_freed_tensor(Pool::cupy, reinterpret_cast<uint64_t>(memory));
  PyObject_Free(memory);
}

// Under a limit the driver is never asked. The size is in the exception's text.
PyObject* allocate_error(PyObject* type, long items) {
  if (!has_withdrawn()) note_refused_tensor({.pool = Pool::cupy, .device = current_device()}, 0);
  return PyType_GenericAlloc(type, items);
}

template <class Function>
Function*& slot_of(const Reference& type, uint64_t offset) {
  return at<Function*>(type.address() + object_header_size() + offset);
}

bool allocates_plainly(const Reference& type) {
  const bool is_type = type && type["__basicsize__"];
  return is_type && slot_of<decltype(PyType_GenericAlloc)>(type, kAllocateSlot) == PyType_GenericAlloc;
}

// CPython calls this on the main thread, with the GIL. The module may still be running its start-up code.
int wrap_types(void* /*unused*/) {
  is_call_pending = false;
  const Reference module = module_named("cupy.cuda.memory");
  const Reference memory = module["PooledMemory"];
  const Reference pointer = module["MemoryPointer"];
  const Reference error = module["OutOfMemoryError"];
  if (!memory || !pointer || !error) return 0;

  awaits_types = false;
  const bool is_as_expected = allocates_plainly(memory) && allocates_plainly(pointer) && allocates_plainly(error) &&
                              slot_of<decltype(PyObject_Free)>(memory, kFreeSlot) == PyObject_Free;
  if (!is_as_expected) return 0;
  names = {PyUnicode_InternFromString("ptr"), PyUnicode_InternFromString("size"),
           PyUnicode_InternFromString("device_id")};
  PyErr_Clear();
  if (names.address == nullptr || names.size == nullptr || names.device == nullptr) return 0;
  slot_of<decltype(free_memory)>(memory, kFreeSlot) = free_memory;
  slot_of<decltype(allocate_memory)>(memory, kAllocateSlot) = allocate_memory;
  slot_of<decltype(allocate_pointer)>(pointer, kAllocateSlot) = allocate_pointer;
  slot_of<decltype(allocate_error)>(error, kAllocateSlot) = allocate_error;
  if (const Reference pool = module["MemoryPool"]; fence::is_on() && allocates_plainly(pool))
    slot_of<decltype(allocate_pool)>(pool, kAllocateSlot) = allocate_pool;
  return 0;
}

}  // namespace

bool is_cupy_pool_off() { return is_pool_off; }

// CuPy loads dozens of modules after that one, and each is a chance to try again.
void watch_cupy(const LoadedObject& new_library) {
  if (std::strstr(new_library.path(), "/cupy/cuda/memory.") != nullptr) awaits_types = true;
  const bool has_python = Py_AddPendingCall != nullptr && Py_IsInitialized() != 0;
  if (!awaits_types || !has_python || is_call_pending.exchange(true)) return;
  if (Py_AddPendingCall(wrap_types, nullptr) != 0) is_call_pending = false;
}

}  // namespace cuda_why::recorder
