/** The fixed limits of the protocol. docs/limits.md says what a caller sees past each one. */

const MIB = 1024 * 1024;

export const MAX_KEY_BYTES = 65_535;
/** Any one argument, and any one stored string or element. */
export const MAX_VALUE_BYTES = 64 * MIB;
/** A WebSocket frame, or one RESP request. */
export const MAX_FRAME_BYTES = 128 * MIB;
export const MAX_FRAME_REQUESTS = 65_536;
/** Arguments in one frame, command names included, and so also in one command. */
export const MAX_ARGUMENTS = 1_048_576;
/** An inline RESP command, with its line end. */
export const MAX_INLINE_BYTES = 65_536;
export const MAX_REPLY_BYTES = 512 * MIB;
/** Input that a connection may have waiting behind a command that cannot run yet. */
export const MAX_QUEUED_INPUT_BYTES = 256 * MIB;

/** Members in the result of a union, intersection or difference. */
export const MAX_COMBINED_MEMBERS = 2 ** 26;

/** A job's delay, or a lease: ten years. */
export const MAX_JOB_WAIT_MS = 3650 * 24 * 3_600_000;
export const MAX_JOB_ATTEMPTS = 1_000_000_000;
export const MAX_DEAD_LETTER_PAGE = 10_000;

export const MAX_BLOCKING_KEYS = 1024;
export const MAX_PARKED_PER_CONNECTION = 65_536;

/** The owner of a lock or claim. */
export const MAX_OWNER_BYTES = 255;

/** A connection's name, and its library's name and version. */
export const MAX_CLIENT_NAME_BYTES = 1024;

export const MAX_CHANNEL_BYTES = 4096;
export const MAX_PATTERN_BYTES = 1024;
export const MAX_SUBSCRIPTIONS_PER_CONNECTION = 65_536;
/** Distinct subscribed patterns in the server. Each PUBLISH is matched against all of them. */
export const MAX_PATTERNS = 16_384;
/** A message on a channel with a history, which is copied under the broker's latch. */
export const MAX_KEPT_MESSAGE_BYTES = MIB;

/** The members of all channels together. */
export const PRESENCE_BYTES = 256 * MIB;
export const MAX_MEMBER_DATA_BYTES = 1024;
export const MAX_MEMBERS_PER_CHANNEL = 10_000;
export const MAX_JOINS_PER_CONNECTION = 1024;

export const MAX_LIVE_ID_BYTES = 64;
/** The arguments of LIVE. */
export const MAX_LIVE_ARGUMENTS = 1024;
export const MAX_LIVE_QUERY_BYTES = 128 * 1024;
/** With 8 bytes for each argument. */
export const MAX_LIVE_BYTES_PER_CONNECTION = 8 * MIB;
export const MAX_PREFIX_BYTES = 1024;
/** The keys of the events that one thread has yet to take, with 3 bytes for each. */
export const MAX_WAITING_KEY_EVENT_BYTES = 4 * MIB;

/** The commands queued in one transaction, with 8 bytes for each argument. */
export const MAX_TRANSACTION_BYTES = 256 * MIB;
/** Each distinct key takes about 600 bytes of a thread's JavaScript heap while it is locked. */
export const MAX_TRANSACTION_KEYS = 1_048_576;
export const MAX_WATCHED_KEYS = 16_384;
/** Keeps an idle deadline exact in a float. */
export const MAX_IDLE_MS = 2 ** 52;

/** A password or a token. */
export const MAX_SECRET_BYTES = 16_384;
/** A frame, or an unfinished RESP request, from a caller that has not signed in. */
export const MAX_STRANGER_FRAME_BYTES = 65_536;
export const MAX_STRANGER_INPUT_BYTES = 2 * MIB;
export const MAX_FAILED_LOGINS_PER_CONNECTION = 5;

/** Reports of locks and parked calls give this many keys of each, and this much of a key. */
export const MAX_REPORTED_KEYS = 16;
export const MAX_REPORTED_KEY_BYTES = 128;
