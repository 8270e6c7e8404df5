/**
 * The bytes of a data file, which is a header and then frames. Snapshots and log segments differ only in their magic.
 * docs/formats.md is the specification. Numbers are little-endian, and checksums are CRC-32 as zlib has it.
 *
 *   file header                          frame header, before its payload of effects
 *   0   magic, 12 bytes                  0   the file's mark
 *   12  version                          4   flags
 *   16  epoch, 64 bits                   8   the payload's length
 *   24  creation time, 64 bits           12  bytes before this frame that were not known to be synced
 *   32  lineage, 8 bytes                 16  its own offset in the file, 64 bits
 *   40  mark, 4 bytes                    24  checksum of the payload
 *   44  checksum of the above            28  checksum of the above
 */
import { crc32 } from '@node-rs/crc32';

export const FORMAT_VERSION = 1;

export type FileKind = 'snapshot' | 'log';

const MAGIC: Record<FileKind, string> = { snapshot: 'LATCHKEYSNAP', log: 'LATCHKEYWLOG' };

const enum FileField {
  Version = 12,
  Epoch = 16,
  CreatedMs = 24,
  Lineage = 32,
  Mark = 40,
  Checksum = 44,
  Bytes = 48,
}

const enum FrameField {
  Mark = 0,
  Flags = 4,
  Length = 8,
  Unsynced = 12,
  Offset = 16,
  PayloadChecksum = 24,
  Checksum = 28,
  Bytes = 32,
}

export const FILE_HEADER_BYTES: number = FileField.Bytes;
export const FRAME_HEADER_BYTES: number = FrameField.Bytes;
export const LINEAGE_BYTES = FileField.Mark - FileField.Lineage;
/** Above what the largest step of a command can emit, which the limits on a request and on a reply bound. */
export const MAX_PAYLOAD_BYTES = 2 ** 30;

export const enum FrameFlag {
  /** Its last record goes on in the next frame. */
  Continued = 1,
  /** Its records belong to the epoch before the file's, so the snapshot of the file's epoch already holds them. */
  Earlier = 2,
  /** The file is complete. It has no payload, and nothing follows it. */
  Seal = 4,
  Known = Continued | Earlier | Seal,
}

export interface FileHeader {
  readonly kind: FileKind;
  readonly epoch: number;
  readonly createdMs: number;
  /** In hexadecimal. It is drawn for a directory's first file, and every later one has the same. */
  readonly lineage: string;
  /** Drawn for each file, so that its frames can be found after damage, and stored data is not taken for one. */
  readonly mark: number;
}

export interface FrameHeader {
  readonly flags: number;
  readonly length: number;
  readonly unsyncedBytes: number;
  readonly payloadChecksum: number;
}

export function encodeFileHeader({ kind, epoch, createdMs, lineage, mark }: FileHeader): Buffer {
  const header = Buffer.alloc(FileField.Bytes);
  header.write(MAGIC[kind], 'latin1');
  header.writeUInt32LE(FORMAT_VERSION, FileField.Version);
  header.writeBigUInt64LE(BigInt(epoch), FileField.Epoch);
  header.writeBigUInt64LE(BigInt(createdMs), FileField.CreatedMs);
  header.write(lineage, FileField.Lineage, 'hex');
  header.writeUInt32LE(mark, FileField.Mark);
  header.writeUInt32LE(crc32(header.subarray(0, FileField.Checksum)), FileField.Checksum);
  return header;
}

interface HeaderFault {
  readonly offset: number;
  readonly reason: string;
  readonly isNewer?: boolean;
}

export function decodeFileHeader(header: Buffer, kind: FileKind): FileHeader | HeaderFault {
  if (!MAGIC[kind].startsWith(header.toString('latin1', 0, FileField.Version))) {
    return { offset: 0, reason: `it does not start as a Latchkey ${kind} does` };
  }
  // The magic and the version keep their places in every version. The rest may not.
  const version = header.length >= FileField.Epoch ? header.readUInt32LE(FileField.Version) : 0;
  if (version > FORMAT_VERSION) {
    const reason = `it has format version ${version}, and this release reads up to version ${FORMAT_VERSION}`;
    return { offset: FileField.Version, reason, isNewer: true };
  }
  if (header.length < FileField.Bytes) return { offset: header.length, reason: 'it ends inside its header' };
  if (crc32(header.subarray(0, FileField.Checksum)) !== header.readUInt32LE(FileField.Checksum)) {
    return { offset: 0, reason: 'its header does not match its checksum' };
  }
  return {
    kind,
    epoch: Number(header.readBigUInt64LE(FileField.Epoch)),
    createdMs: Number(header.readBigUInt64LE(FileField.CreatedMs)),
    lineage: header.toString('hex', FileField.Lineage, FileField.Mark),
    mark: header.readUInt32LE(FileField.Mark),
  };
}

/** The bytes that each frame of a file starts with. */
export function encodeMark(mark: number): Buffer {
  const bytes = Buffer.alloc(FrameField.Flags);
  bytes.writeUInt32LE(mark);
  return bytes;
}

/** Fills in the header of a frame whose payload is in place behind it. */
export function finishFrame(
  frame: Buffer,
  mark: number,
  offset: number,
  flags: number,
  unsyncedBytes: number,
): void {
  frame.writeUInt32LE(mark, FrameField.Mark);
  frame.writeUInt32LE(flags, FrameField.Flags);
  frame.writeUInt32LE(frame.length - FrameField.Bytes, FrameField.Length);
  frame.writeUInt32LE(Math.min(unsyncedBytes, 0xffffffff), FrameField.Unsynced);
  frame.writeBigUInt64LE(BigInt(offset), FrameField.Offset);
  frame.writeUInt32LE(crc32(frame.subarray(FrameField.Bytes)), FrameField.PayloadChecksum);
  frame.writeUInt32LE(crc32(frame.subarray(0, FrameField.Checksum)), FrameField.Checksum);
}

/** Undefined unless it is a whole and sound header. `offset` is where it says that it was written. */
export function decodeFrameHeader(
  header: Buffer,
  mark: number,
): (FrameHeader & { offset: number }) | undefined {
  const sound =
    header.length === FrameField.Bytes &&
    header.readUInt32LE(FrameField.Mark) === mark &&
    crc32(header.subarray(0, FrameField.Checksum)) === header.readUInt32LE(FrameField.Checksum);
  if (!sound) return undefined;
  return {
    flags: header.readUInt32LE(FrameField.Flags),
    length: header.readUInt32LE(FrameField.Length),
    unsyncedBytes: header.readUInt32LE(FrameField.Unsynced),
    offset: Number(header.readBigUInt64LE(FrameField.Offset)),
    payloadChecksum: header.readUInt32LE(FrameField.PayloadChecksum),
  };
}

export function matchesChecksum(payload: Buffer, { payloadChecksum }: FrameHeader): boolean {
  return crc32(payload) === payloadChecksum;
}
