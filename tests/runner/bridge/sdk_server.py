"""A stdio server on the official SDK, which speaks both eras. The tests pack it as a wheel."""

from mcp.server.mcpserver import Context, MCPServer
from mcp_types import SamplingMessage, TextContent
from pydantic import BaseModel

server = MCPServer("sdk")


class Name(BaseModel):
    name: str


@server.tool()
async def count(ctx: Context) -> str:
    for step in (1, 2):
        await ctx.report_progress(step, 2)
    await ctx.notify_tools_changed()
    return ctx.protocol_version


@server.tool()
async def ask(ctx: Context) -> str:
    question = SamplingMessage(role="user", content=TextContent(type="text", text="Hello?"))
    sampled = await ctx.session.create_message([question], max_tokens=5)
    elicited = await ctx.elicit("Who?", Name)
    return f"{sampled.content.text} {elicited.data.name}"


def main():
    server.run()
