/** Why the server closed a WebSocket. The name is sent as the close reason, with its code. */
export const CLOSE_CODES = {
  QUIT: 1000,
  SHUTDOWN: 1001,
  SLOW_SUBSCRIBER: 4001,
  INPUT_OVERFLOW: 4002,
  KILLED: 4003,
  DEPOSED: 4004,
  BROADCASTS_MISSED: 4005,
  AUTH_TIMEOUT: 4010,
  FAILED_LOGINS: 4011,
  FRAME_TOO_LARGE: 4012,
  REVOKED: 4013,
} as const;

export type CloseReason = keyof typeof CLOSE_CODES;
