"""A network link as a process: slow if asked, and cut while the process is stopped.

Usage: relay.py PORT TO_PORT [BYTES_A_SECOND]
"""

import asyncio
import sys
from contextlib import suppress


async def serve(port, to_port, rate=0):
    async def pump(reader, writer):
        with suppress(OSError):
            while data := await reader.read(16_384 if rate else 1 << 20):
                await asyncio.sleep(len(data) / rate if rate else 0)
                writer.write(data)
                await writer.drain()
        writer.close()

    async def connect(reader, writer):
        with suppress(OSError):
            far_reader, far_writer = await asyncio.open_connection("127.0.0.1", to_port)
            await asyncio.gather(pump(reader, far_writer), pump(far_reader, writer))
        writer.close()

    server = await asyncio.start_server(connect, "127.0.0.1", port)
    print("ready", flush=True)
    await server.serve_forever()


asyncio.run(serve(*map(int, sys.argv[1:])))
