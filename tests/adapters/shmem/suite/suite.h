/* A program that calls every routine of OpenSHMEM and checks what it does, with 1 to 5 PEs. */
#pragma once

#include <shmemx.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "types.h"

enum { area_bytes = 1 << 16 };

extern int me, pes, left, right;
/* The parts run twice: with this in the heap, and with it static. */
extern void* area;
/* On a team of all PEs that is not the world's. */
extern shmem_ctx_t ctx;

_Noreturn void report(const char* function, int line, const char* condition);
#define CHECK(...) ((__VA_ARGS__) ? (void)0 : report(__func__, __LINE__, #__VA_ARGS__))

/* Zeros, once every PE is done with the area. */
void* fresh_area(void);
/* Completes both contexts' operations. */
void complete(void);
/* The same at every PE. */
void settle(void);

/* Differs by PE and by index below 20, and sets an integer's high bits. */
#define VALUE(T, pe, i) ((T)(-1 - 20 * (pe) - (int)(i)))

/* The ways to name a routine. N is a type's name, a number of bits, or `mem`. */
#define TYPED(N, VERB, TAIL, ...) shmem_##N##_##VERB##TAIL(__VA_ARGS__)
#define TYPED_CTX(N, VERB, TAIL, ...) shmem_ctx_##N##_##VERB##TAIL(ctx, __VA_ARGS__)
#define SIZED(N, VERB, TAIL, ...) shmem_##VERB##N##TAIL(__VA_ARGS__)
#define SIZED_CTX(N, VERB, TAIL, ...) shmem_ctx_##VERB##N##TAIL(ctx, __VA_ARGS__)
#define GENERIC(N, VERB, TAIL, ...) shmem_##VERB##TAIL(__VA_ARGS__)
#define GENERIC_CTX(N, VERB, TAIL, ...) shmem_##VERB##TAIL(ctx, __VA_ARGS__)

/* For the lists of types. TEST(FORM, N, T) defines the function TEST_FORM_N. */
#define DEFINE_2(TEST, N, T) TEST(TYPED, N, T) TEST(GENERIC, N, T)
#define DEFINE_4(TEST, N, T) DEFINE_2(TEST, N, T) TEST(TYPED_CTX, N, T) TEST(GENERIC_CTX, N, T)
#define RUN_2(TEST, N, T) TEST##_TYPED_##N(), TEST##_GENERIC_##N();
#define RUN_4(TEST, N, T) RUN_2(TEST, N, T) TEST##_TYPED_CTX_##N(), TEST##_GENERIC_CTX_##N();

void test_setup(void);
void test_memory(void);
void test_teams(void);
void test_transfers(void);
void test_atomics(void);
void test_waits(void);
void test_collectives(void);
void test_active_sets(void);
void test_threads(void);
