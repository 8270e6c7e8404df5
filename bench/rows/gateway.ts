// Latchkey against the other way to serve a keyspace over WebSocket: a gateway in front of Valkey.

import { Child } from '../child.js';
import { webSocket } from '../load/websocket.js';
import { alternate, type Row } from '../row.js';
import { type Server, startOneWorker, startValkey } from '../servers.js';
import { scriptsOf, Session } from '../session.js';
import { get, getValue, set, type Workload } from '../workloads.js';
import { describeShape, throughputMeasures } from './throughput.js';

const GATEWAY = new URL('../gateway.js', import.meta.url);

async function startGateway(): Promise<Server> {
  const valkey = await startValkey();
  const gateway = new Child('The gateway', GATEWAY, [String(valkey.port)]);
  return {
    ...valkey,
    name: 'gateway and Valkey',
    wire: webSocket,
    port: await gateway.hear<number>(),
    frontPid: gateway.pid,
    close: () => gateway.close().then(valkey.close),
  };
}

function gatewayRow(workload: Workload): Row {
  return {
    name: `gateway-${workload.name}`,
    title: describeShape(workload),
    async run(options) {
      const scripts = scriptsOf(webSocket, workload);
      const servers = [await startOneWorker(options), await startGateway()];
      const sessions = await Promise.all([
        Session.prepare(servers[0], workload, scripts),
        Session.prepare(servers[1], workload, scripts),
      ]);

      const samples = await alternate(options.rounds, sessions, (session) =>
        session.measure(options.seconds),
      );

      for (const session of sessions) session.close();
      await Promise.all(servers.map((server) => server.close()));
      return {
        columns: [servers[0].name, servers[1].name],
        measures: throughputMeasures(samples, workload.target),
        method:
          'Both get the same frames, and every reply is verified. The gateway is uWebSockets.js, cbor-x and ioredis ' +
          "with auto-pipelining. Its CPU and Valkey's are added.",
      };
    },
  };
}

/** One visit a key keeps the set-up short, as all of it goes through the gateway. */
const SHAPE = { batchSize: 16, visits: 1, target: 8 };

export const gatewayRows = [
  gatewayRow({ ...get, ...SHAPE }),
  gatewayRow({ ...set, ...SHAPE, check: (key) => getValue(key, 1) }),
];
