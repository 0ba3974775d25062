#include "knowledge/obstacles.hpp"

#include "support/text.hpp"

namespace cuda_why {

std::span<const KnownObstacle> known_obstacles() {
  using enum Obstacle;
  // clang-format off
  static constexpr auto kObstacles = std::to_array<KnownObstacle>({
      {lock_file, "*/torch/utils/file_baton.py", "wait"},
      {lock_file, "*/filelock/_api.py", "acquire"},

      {ptx, "libnvidia-ptxjitcompiler|libnvidia-gpucomp|libnvidia-nvvm|libnvJitLink", "*"},
      {compiling, "libnvrtc|libnvvm", "*"},
      {compiling, "*/torch/_dynamo/convert_frame.py|*/torch/_inductor/compile_fx.py|*/torch/_inductor/codecache.py|"
                  "*/torch/_inductor/async_compile.py|*/torch/utils/cpp_extension.py|*/triton/compiler/*|"
                  "*/triton/runtime/build.py|*/jax/_src/compiler.py|*/numba/core/compiler.py|"
                  "*/cupy/cuda/compiler.py", "*"},

      {work, "*/torch/distributed/distributed_c10d.py", "_distributed_excepthook"},  // It only prints.
      {collective, "*/torch/distributed/distributed_c10d.py|*/torch/distributed/rendezvous.py", "*"},
      {collective, "*", "c10d::Work::wait|c10d::ProcessGroup*Work*::wait|c10d::Reducer::finalize_backward|"
                        "c10d::TCPStore::*|MPI_*|PMPI_*"},
      {collective, "libnccl", "nccl*|pnccl*"},

      {checkpoint, "*/torch/serialization.py|*/torch/distributed/checkpoint/*|*/safetensors/*|*/orbax/checkpoint/*", "*"},

      {worker, "*/torch/utils/data/dataloader.py", "_try_get_data"},
      {child, "*/torch/distributed/elastic/agent/*", "*"},
      {child, "*/subprocess.py", "wait|communicate"},
      {child, "*/multiprocessing/popen_*.py|*/multiprocessing/spawn.py|*/multiprocessing/process.py", "wait|join"},
      {child, "*/multiprocessing/pool.py", "get|wait|next"},
      {input, "*/multiprocessing/queues.py", "get"},

      {join, "*/threading.py", "join|_shutdown"},
      {condition, "*/threading.py", "wait|acquire"},
      {condition, "*/concurrent/futures/thread.py", "_worker"},
  });
  // clang-format on
  return kObstacles;
}

std::string collective_name(std::string_view function) {
  if (function.starts_with("PMPI_") || function.starts_with("pnccl")) function.remove_prefix(1);
  if (function == "ncclBcast") return "broadcast";
  if (!matches(function, "ncclAll*|ncclReduce*|ncclBroadcast|ncclGather|ncclScatter")) return std::string(function);
  std::string name;
  for (const char c : function.substr(4)) name += (is_upper(c) && !name.empty() ? "_" : "") + lower({&c, 1});
  return replace_all(name, "allto", "all_to");
}

}  // namespace cuda_why
