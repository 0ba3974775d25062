// The JSON field of each member, stated once for both the writer and the reader. Released names never change.
#pragma once

#include <concepts>
#include <type_traits>

#include "snapshot/snapshot.hpp"

namespace cuda_why {

template <class T, class Struct>
concept Is = std::same_as<std::remove_const_t<T>, Struct>;

template <class T>
concept Optional = requires(T value) {
  value.has_value();
};
template <class T>
concept List = std::same_as<T, std::vector<typename T::value_type>>;
template <class T>
concept Map = requires {
  typename T::mapped_type;
};

void fields(auto& io, Is<Signal> auto& v) {
  io("number", v.number), io("code", v.code), io.hex("address", v.address), io("sender", v.sender);
  io("handled", v.handled);
}

void fields(auto& io, Is<Instruction> auto& v) {
  io("text", v.text), io("extension", v.extension), io("is_trap", v.is_trap), io("access", v.access);
  io.hex("address", v.address), io("base_register", v.base_register), io.hex("base_value", v.base_value);
}

void fields(auto& io, Is<Cpu> auto& v) {
  io("description", v.description), io("present", v.present), io("absent", v.absent);
}

void fields(auto& io, Is<Region> auto& v) {
  io("kind", v.kind), io.hex("start", v.start), io.hex("end", v.end), io("path", v.path);
}

void fields(auto& io, Is<Mapping> auto& v) {
  io.hex("start", v.start), io.hex("end", v.end), io("is_readable", v.is_readable), io("is_writable", v.is_writable);
  io("is_arena", v.is_arena), io("path", v.path);
}

void fields(auto& io, Is<SourceLine> auto& v) { io("function", v.function), io("file", v.file), io("line", v.line); }

void fields(auto& io, Is<Callee> auto& v) { io("function", v.function), io.library("library", v.library); }

void fields(auto& io, Is<Frame> auto& v) {
  io.hex("pc", v.pc), io.library("library", v.library), io.hex("offset", v.offset), io("function", v.function);
  io("file", v.file), io("line", v.line), io("inlined", v.inlined), io("python", v.python), io("callee", v.callee);
  io("trust", v.trust), io("is_signal_return", v.is_signal_return);
}

void fields(auto& io, Is<Wait> auto& v) {
  io("kind", v.kind), io("is_endless", v.is_endless), io.hex("object", v.object), io.library("library", v.library);
  io("name", v.name), io("holder", v.holder), io("holder_is_gone", v.holder_is_gone), io("readers", v.readers),
      io("readers_are_threads", v.readers_are_threads);
  io("processes", v.processes);
}

void fields(auto& io, Is<Motion> auto& v) { io("is_still", v.is_still), io("busy", v.busy); }

void fields(auto& io, Is<Thread> auto& v) {
  io("id", v.id), io("name", v.name), io("frames", v.frames), io("omitted_frames", v.omitted_frames);
  io("omitted_at", v.omitted_at), io("complete", v.complete), io("python", v.python), io("wait", v.wait);
  io("motion", v.motion);
}

void fields(auto& io, Is<Installation> auto& v) { io("kind", v.kind), io("root", v.root); }

void fields(auto& io, Is<LoadReason> auto& v) {
  io("rule", v.rule), io.library("needed_by", v.needed_by), io("entry", v.entry), io("shadowed", v.shadowed);
}

void fields(auto& io, Is<CudaUse> auto& v) {
  io("imports", v.imports), io("registers_kernels", v.registers_kernels);
  io("lacks_registration_end", v.lacks_registration_end), io("has_static_runtime", v.has_static_runtime);
  io("nvcc", v.nvcc), io("has_unversioned_imports", v.has_unversioned_imports);
}

void fields(auto& io, Is<DeviceCode> auto& v) {
  io("targets", v.targets), io("rare_targets", v.rare_targets), io("is_whole", v.is_whole);
}

void fields(auto& io, Is<UnmetImport> auto& v) {
  io("symbol", v.symbol), io("version", v.version), io.library("provider", v.provider),
      io("is_other_abi", v.is_other_abi);
}

void fields(auto& io, Is<Bindings> auto& v) {
  io("missing", v.missing), io("is_partial", v.is_partial), io("unmet", v.unmet), io("unlinked", v.unlinked);
  io.library("cxx_providers", v.cxx_providers);
  io.library("off_path", v.off_path), io.library("borrowed", v.borrowed);
}

void fields(auto& io, Is<Library> auto& v) {
  io("path", v.path), io("real_path", v.real_path), io("soname", v.soname), io("build_id", v.build_id);
  io("version", v.version), io("version_source", v.version_source), io("is_program", v.is_program), io("file", v.file);
  io("installation", v.installation), io("load", v.load), io("needs", v.needs), io("cuda", v.cuda);
  io("cxx_abi", v.cxx_abi), io("compiler", v.compiler), io("is_stub", v.is_stub), io("bindings", v.bindings);
  io("device_code", v.device_code), io("package", v.package);
}

void fields(auto& io, Is<Finalisation> auto& v) { io.library("order", v.order), io("current", v.current); }

void fields(auto& io, Is<DeadObject> auto& v) {
  io("state", v.state), io("use", v.use), io.hex("address", v.address), io("frame", v.frame), io("name", v.name);
  io("type", v.type), io.library("library", v.library), io("file", v.file), io("line", v.line);
}

void fields(auto& io, Is<SharedGlobal> auto& v) {
  io("name", v.name), io.library("libraries", v.libraries), io("file", v.file), io("line", v.line);
  io("was_destroyed", v.was_destroyed);
}

void fields(auto& io, Is<TypeLayout> auto& v) {
  io.library("library", v.library), io("unit", v.unit), io("compiler", v.compiler), io("file", v.file);
  io("line", v.line), io("size", v.size), io("member_offset", v.member_offset), io("member_size", v.member_size);
  io("member_type", v.member_type), io("member_line", v.member_line);
  io("member_has_cxx11_abi", v.member_has_cxx11_abi);
}

void fields(auto& io, Is<LayoutConflict> auto& v) {
  io("type", v.type), io("member", v.member), io("is_virtual_function", v.is_virtual_function);
  io("moves_members", v.moves_members), io("lines_differ", v.lines_differ), io("condition", v.condition);
  io("function", v.function), io("is_on_stack", v.is_on_stack), io("caller", v.caller), io("callee", v.callee);
}

void fields(auto& io, Is<MissingGil> auto& v) {
  io("function", v.function), io("frame", v.frame), io("is_python_thread", v.is_python_thread);
  io("release", v.release), io("holder", v.holder);
}

void fields(auto& io, Is<EarlierCall> auto& v) { io("function", v.function), io("place", v.place); }

void fields(auto& io, Is<HostCode> auto& v) {
  io("dead_objects", v.dead_objects), io("shared_globals", v.shared_globals);
  io("layout_conflicts", v.layout_conflicts), io("missing_gil", v.missing_gil), io("unset_output", v.unset_output);
  io("failed_check", v.failed_check), io("pointer_is_literal", v.pointer_is_literal);
  io("pointer_is_static", v.pointer_is_static);
}

void fields(auto& io, Is<Chunk> auto& v) {
  io("list", v.list), io("size", v.size), io("is_marked_free", v.is_marked_free), io("has_footer", v.has_footer);
  io("lists_are_whole", v.lists_are_whole);
}

void fields(auto& io, Is<Handle> auto& v) {
  io("kind", v.kind), io("api", v.api), io.hex("address", v.address), io("source", v.source), io("state", v.state);
  io("basis", v.basis), io("region", v.region), io("is_reused", v.is_reused), io("chunk", v.chunk);
}

void fields(auto& io, Is<Buffer> auto& v) {
  io("role", v.role), io.hex("address", v.address), io("size", v.size), io("region", v.region);
}

void fields(auto& io, Is<Message> auto& v) {
  io("origin", v.origin), io("type", v.type), io("text", v.text), io("was_survived", v.was_survived);
}

void fields(auto& io, Is<Python> auto& v) { io("version", v.version), io("shutting_down", v.shutting_down); }

void fields(auto& io, Is<Event> auto& v) {
  io("time", v.time), io("thread", v.thread), io("is_in_backward_pass", v.is_in_backward_pass);
}

void fields(auto& io, Is<Life> auto& v) {
  io("kind", v.kind), io.hex("address", v.address), io("size", v.size), io("created", v.created);
  io("destroyed", v.destroyed), io("died_with_context", v.died_with_context), io("pool", v.pool);
}

void fields(auto& io, Is<NamedNumber> auto& v) { io("name", v.name), io("value", v.value); }

void fields(auto& io, Is<BadCall> auto& v) {
  io("call", v.call), io("count", v.count), io("status", v.status), io("is_current", v.is_current), io("life", v.life);
  io("first", v.first), io("size", v.size), io("reason", v.reason), io("arguments", v.arguments);
}

void fields(auto& io, Is<Holding> auto& v) { io("example", v.example), io("count", v.count), io("bytes", v.bytes); }

void fields(auto& io, Is<Milestone> auto& v) {
  io("kind", v.kind), io("pid", v.pid), io("path", v.path), io("event", v.event);
}

void fields(auto& io, Is<EarlierUse> auto& v) {
  io("call", v.call), io("kernel", v.kernel), io.hex("stream", v.stream), io("is_write", v.is_write);
  io("is_unordered", v.is_unordered);
}

void fields(auto& io, Is<FencedBuffer> auto& v) {
  io("number", v.number), io("gap", v.gap), io("alignment", v.alignment), io("is_unmapped", v.is_unmapped);
}

void fields(auto& io, Is<UnfencedBuffers> auto& v) {
  io("reason", v.reason), io("buffers", v.buffers), io("bytes", v.bytes);
}

void fields(auto& io, Is<FenceCoverage> auto& v) {
  io("is_at_start", v.is_at_start), io("buffers", v.buffers), io("bytes", v.bytes), io("unfenced", v.unfenced);
  io("widest_gap", v.widest_gap), io("frees", v.frees), io("unmapped_frees", v.unmapped_frees);
  io("peak_overhead", v.peak_overhead), io("has_unknown_pytorch", v.has_unknown_pytorch);
}

void fields(auto& io, Is<Overwrite> auto& v) { io("overrun_tensor", v.overrun_tensor), io("bytes", v.bytes); }

void fields(auto& io, Is<KernelArgument> auto& v) {
  io("offset", v.offset), io("type", v.type), io("value", v.value), io.hex("pointer", v.pointer), io("life", v.life);
  io("region", v.region), io("number", v.number), io("member_offset", v.member_offset), io("structure", v.structure);
  io("member", v.member), io("tensor", v.tensor), io("last_use", v.last_use), io("neighbours_use", v.neighbours_use);
  io("fence", v.fence), io("overwrite", v.overwrite);
}

void fields(auto& io, Is<KernelAccess> auto& v) {
  io("description", v.description), io.hex("address", v.address), io("problem", v.problem);
  io.hex("allocation", v.allocation), io("allocation_size", v.allocation_size);
}

void fields(auto& io, Is<Kernel> auto& v) {
  io("name", v.name), io("exception", v.exception), io.hex("pc", v.pc), io("frames", v.frames), io("block", v.block);
  io("thread", v.thread), io("grid_size", v.grid_size), io("block_size", v.block_size);
  io("host_thread", v.host_thread), io("arguments", v.arguments), io("access", v.access);
  io("shared_bytes", v.shared_bytes), io("is_inferred", v.is_inferred);
}

void fields(auto& io, Is<Launch> auto& v) {
  io("call", v.call), io("replay", v.replay), io("other_places", v.other_places), io.hex("stream", v.stream);
  io("is_of_users_kernel", v.is_of_users_kernel);
}

void fields(auto& io, Is<Suspect> auto& v) {
  io("kernel", v.kernel), io("launch", v.launch), io("count", v.count), io("is_users", v.is_users);
  io("has_finished_before", v.has_finished_before), io("assertion", v.assertion);
}

void fields(auto& io, Is<RefusedLaunch> auto& v) {
  io("kernel", v.kernel), io("call", v.call), io("status", v.status), io("read", v.read);
}

void fields(auto& io, Is<UnorderedUses> auto& v) {
  io("buffer", v.buffer), io("earlier", v.earlier), io("later", v.later), io("was_reused", v.was_reused);
}

void fields(auto& io, Is<GpuWork> auto& v) {
  io("suspects", v.suspects), io("suspect_count", v.suspect_count), io("refused", v.refused);
  io("has_unseen_launches", v.has_unseen_launches);
}

void fields(auto& io, Is<TensorPlace> auto& v) {
  io("made", v.made), io("pool", v.pool), io("count", v.count), io("bytes", v.bytes);
  io("pinned_bytes", v.pinned_bytes), io("passes", v.passes), io("seconds", v.seconds);
  io("is_still_growing", v.is_still_growing), io("is_in_model", v.is_in_model);
  io("are_weights", v.are_weights), io("spans_model_calls", v.spans_model_calls), io("loop", v.loop);
}

void fields(auto& io, Is<EarlierRequests> auto& v) {
  io("count", v.count), io("usual_size", v.usual_size), io("largest_size", v.largest_size);
  io("times_grown", v.times_grown);
}

void fields(auto& io, Is<MemoryRefusal> auto& v) {
  io("call", v.call), io("pool", v.pool), io("size", v.size), io("reserved", v.reserved), io("free", v.free);
  io("capacity", v.capacity), io("in_tensors", v.in_tensors), io("in_blocks", v.in_blocks), io("earlier", v.earlier);
  io("places", v.places);
}

void fields(auto& io, Is<CollectiveCall> auto& v) {
  io("name", v.name), io("elements", v.elements), io("type", v.type), io("place", v.place);
}

void fields(auto& io, Is<Communicator> auto& v) {
  io.hex("id", v.id), io("size", v.size), io("count", v.count), io("latest", v.latest), io("places", v.places);
}

void fields(auto& io, Is<Recording> auto& v) {
  io("crash_time", v.crash_time), io("lives", v.lives), io("memory", v.memory), io("callback", v.callback);
  io("errors", v.errors), io("misuses", v.misuses), io("milestones", v.milestones), io("last_wait", v.last_wait);
  io("holdings", v.holdings), io("held_bytes", v.held_bytes), io("casualties", v.casualties);
  io("watched_launches", v.asked_for_dump), io("launch", v.launch), io("communicators", v.communicators);
  io("fence", v.fence);
}

void fields(auto& io, Is<Collective> auto& v) {
  io("name", v.name), io("number", v.number), io("seconds", v.seconds), io("waiting", v.waiting);
}

void fields(auto& io, Is<ProcessState> auto& v) {
  io("ranks", v.ranks), io("pid", v.pid), io("obstacle", v.obstacle), io("is_still", v.is_still);
  io("is_knotted", v.is_deadlocked), io("is_alone", v.is_single_threaded), io("call", v.call), io("number", v.number);
  io("elements", v.elements), io("calls", v.calls), io("awaited", v.awaited);
}

void fields(auto& io, Is<Look> auto& v) {
  io("seconds", v.seconds), io("parent", v.parent), io("is_quiet", v.is_quiet), io("quiet_for", v.quiet_for);
  io("is_overdue", v.is_overdue), io("handled_signals", v.handled_signals);
}

void fields(auto& io, Is<OtherRanks> auto& v) {
  io("alike", v.alike), io("followers", v.followers), io("collectives", v.collectives), io("absent", v.absent);
  io("absence_is_shown", v.absence_is_shown), io("stands", v.rank_states), io("unseen", v.unseen);
  io("disagreement", v.disagreement), io("waiters", v.waiters);
}

void fields(auto& io, Is<LogLine> auto& v) {
  io("number", v.number), io("text", v.text), io("rank", v.rank), io("host", v.host), io("time", v.time);
}

void fields(auto& io, Is<LogExcerpts> auto& v) {
  io("first_error", v.first_error), io("basis", v.basis), io("afterwards", v.afterwards);
  io("last_progress", v.last_progress), io("good_end", v.good_end), io("last_line", v.last_line), io("hosts", v.hosts);
  io("silent_seconds", v.silent_seconds), io("working_seconds", v.working_seconds), io("homes", v.homes);
  io("seconds_per_progress", v.seconds_per_progress);
}

void fields(auto& io, Is<QuotedReport> auto& v) {
  io("headline", v.headline), io("cause", v.cause), io("rule", v.rule), io("confidence", v.confidence);
  io("responsible", v.responsible), io("group", v.group), io("summary", v.summary), io("evidence", v.evidence);
  io("fixes", v.fixes);
}

void fields(auto& io, Is<Gpu> auto& v) { io("name", v.name), io("architecture", v.architecture); }

void fields(auto& io, Is<Requirement> auto& v) { io("name", v.name), io("versions", v.versions); }

void fields(auto& io, Is<Package> auto& v) {
  io("name", v.name), io("version", v.version), io("folder", v.folder), io("requirements", v.requirements);
  io("hidden_copy", v.hidden_copy), io("overwritten_file", v.overwritten_file), io("overwritten_by", v.overwritten_by);
}

void fields(auto& io, Is<Survey> auto& v) {
  io("glibc", v.glibc), io("gpus", v.gpus), io("interpreter", v.interpreter), io("packages", v.packages);
}

void fields(auto& io, Is<Snapshot> auto& v) {
  io("origin", v.origin), io("pid", v.pid), io("host", v.host), io("time", v.time), io("environment", v.environment);
  io("mentioned_hosts", v.mentioned_hosts), io("original_group", v.original_group);
  io("forked", v.forked), io("driver_started", v.driver_started), io("allocator", v.allocator);
  io("kernel_driver", v.kernel_driver), io("python", v.python), io("signal", v.signal);
  io("instruction", v.instruction), io("fault_region", v.fault_region), io("cpu", v.cpu), io("messages", v.messages);
  io("threads", v.threads), io("libraries", v.libraries), io("load_order_known", v.load_order_known);
  io("host_code", v.host_code);
  io("finalisation", v.finalisation), io("handles", v.handles), io("buffers", v.buffers), io("gaps", v.gaps);
  io("recording", v.recording), io("ending", v.ending), io("focus", v.focus), io("fault_mappings", v.fault_mappings);
  io("exit_status", v.exit_status), io("gpu", v.gpu), io("packages", v.packages), io("others", v.others),
      io("log", v.log);
  io("quoted", v.quoted), io("dying_object", v.dying_object), io("kernel", v.kernel), io("look", v.look);
  io("processor", v.processor), io("page_size", v.page_size), io("survey", v.survey);
  io("gpu_work", v.gpu_work), io("memory_refusal", v.memory_refusal), io("races", v.races);
}

}  // namespace cuda_why
