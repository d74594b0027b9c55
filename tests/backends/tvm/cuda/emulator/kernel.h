// What TVM's CUDA source needs in order to compile as C++. Anything else, such as new PTX, fails to compile.
#pragma once
typedef unsigned uint32_t;
#define __global__
#define __device__
#define __forceinline__ inline __attribute__((always_inline))
#define __launch_bounds__(...)
#define CUDART_INF_F __builtin_inff()
#define CUDART_NAN_F __builtin_nanf("")
extern "C" float fmaf(float, float, float), fabsf(float), floorf(float), sqrtf(float), rintf(float),
    copysignf(float, float);
struct alignas(8) float2 { float x, y; };
struct alignas(16) float4 { float x, y, z, w; };
__forceinline__ float2 make_float2(float x, float y) { return {x, y}; }
__forceinline__ float4 make_float4(float x, float y, float z, float w) { return {x, y, z, w}; }

extern struct Dim { unsigned x; } threadIdx, blockIdx;
void __syncthreads();
unsigned __cvta_generic_to_shared(void*);
float* shared_floats(unsigned count);

// PTX: the opcode with underscores, and then the operands in the order in which they are written.
using Word = uint32_t;
using Mma = void(float&, float&, float&, float&, Word, Word, Word, Word, Word, Word, float, float, float, float);
Mma mma_sync_aligned_m16n8k16_row_col_f32_f16_f16_f32, mma_sync_aligned_m16n8k8_row_col_f32_tf32_tf32_f32;
void ldmatrix_sync_aligned_m8n8_x4_shared_b16(Word&, Word&, Word&, Word&, Word address);
void cvt_rn_f16x2_f32(Word& pair, float high, float low);
void cvt_rna_tf32_f32(Word& rounded, float value);

struct Kernel { void (*run)(float**); unsigned parameters; };
