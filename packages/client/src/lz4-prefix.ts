/** lz4-napi puts the raw length before a block. A batch's header has it already, so it is not stored. */
export const LZ4_PREFIX_BYTES = 4;
