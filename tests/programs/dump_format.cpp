// Compiles only if native/gpu/format.hpp agrees with NVIDIA's header.
#include <cudacoredump.h>

#include <cstddef>

#include "gpu/format.hpp"

using namespace cuda_why::gpu;

#define SAME(ours, field, theirs, their_field) static_assert(offsetof(ours, field) == offsetof(theirs, their_field))
#define TABLE(ours, theirs) static_assert(Table::ours == Table{CUDBG_SHT_##theirs})

TABLE(cubin, RELF_IMG);
TABLE(backtrace, BT);
TABLE(devices, DEV_TABLE);
TABLE(contexts, CTX_TABLE);
TABLE(processors, SM_TABLE);
TABLE(grids, GRID_TABLE);
TABLE(blocks, CTA_TABLE);
TABLE(warps, WP_TABLE);
TABLE(lanes, LN_TABLE);
TABLE(modules, MOD_TABLE);
TABLE(parameters, PARAM_MEM);
TABLE(metadata, META_DATA);

SAME(Device, name, CudbgDeviceTableEntry, devName);
SAME(Module, handle, CudbgModuleTableEntry, moduleHandle);
SAME(Grid, id, CudbgGridTableEntry, gridId64);
SAME(Grid, entry, CudbgGridTableEntry, functionEntry);
SAME(Grid, module, CudbgGridTableEntry, moduleHandle);
SAME(Grid, grid_size, CudbgGridTableEntry, gridDimX);
SAME(Grid, block_size, CudbgGridTableEntry, blockDimX);
SAME(Grid, host_thread, CudbgGridTableEntry, attrHostTid);
SAME(Multiprocessor, exception, CudbgSmTableEntry, exception);
SAME(Multiprocessor, has_error_pc, CudbgSmTableEntry, errorPCValid);
SAME(Multiprocessor, error_pc, CudbgSmTableEntry, errorPC);
SAME(Block, grid, CudbgCTATableEntry, gridId64);
SAME(Block, index, CudbgCTATableEntry, blockIdxX);
SAME(Warp, error_pc, CudbgWarpTableEntry, errorPC);
SAME(Warp, active_lanes, CudbgWarpTableEntry, activeLanesMask);
SAME(Warp, has_error_pc, CudbgWarpTableEntry, errorPCValid);
SAME(Lane, pc, CudbgThreadTableEntry, virtualPC);
SAME(Lane, id, CudbgThreadTableEntry, ln);
SAME(Lane, index, CudbgThreadTableEntry, threadIdxX);
SAME(Lane, exception, CudbgThreadTableEntry, exception);
SAME(Call, return_address, CudbgBacktraceTableEntry, virtualReturnAddress);
SAME(Metadata, time, CudbgMetaDataEntry, timestamp);
